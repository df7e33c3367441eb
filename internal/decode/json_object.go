package decode

import (
	"loader/internal/decode/jsonscan"
	"loader/internal/decode/rejection"
)

// decodeObject is the hot loop for JSON. It handles a predicted key, a field with one column and an
// unknown field itself, and passes the other fields to fieldRouter.
//
//nolint:gocognit // Splitting this hot path would add a call for each value.
func (j *jsonTraversal) decodeObject(m *keyMatcher, i, depth int) int {
	i, hasMore := j.enterContainer(i, depth)
	if !hasMore {
		return i
	}
	row, b, previous := j.row, j.data, &m.start
	depth++
	for {
		// The first test of matchKey, inlined.
		keyStart, key := i, previous.next
		if key != nil && len(key.raw) <= 16 && i+16 <= len(b) &&
			(jsonscan.LoadWord(b, i)^key.words[0])&key.masks[0]|(jsonscan.LoadWord(b, i+8)^key.words[1])&key.masks[1] == 0 {
			i = jsonscan.SkipSpace(b, i+len(key.raw))
		} else {
			key, i = j.matchKey(m, previous, i)
			if key == nil {
				return -1
			}
		}
		previous = key

		switch c := key.singleColumn; {
		case c != nil && row.isFastAssignable(c):
			c.assignedIn = row.generation
			row.assignedCount++
			end := j.decodeValue(c.writer, i, depth)
			if row.needsColumnRules(c, end) {
				end = row.applyColumnRules(j, c, i, end)
				if end < 0 {
					row.errors.isKeyConflict = key.targets[0].rank > 0 // A better key may follow.
					return -1
				}
			}
			i = end
		case key.isUnmatched && row.pass != resolvePass:
			end, isTooDeep := jsonscan.Value(b, i, depth)
			if end < 0 {
				return j.failInvalidValue(^end, isTooDeep)
			}
			row.counters.increment(&key.unknown)
			row.extra.appendField(b[keyStart:i], b[i:end])
			i = end
		default:
			i = j.fields.decodeField(key, b[keyStart:i], i, depth)
			if i < 0 {
				return -1
			}
		}

		switch jsonscan.Peek(b, i) {
		case ',':
			i = jsonscan.SkipSpace(b, i+1)
		case '}':
			return i + 1
		default:
			i, hasMore = j.nextMember(i, '}')
			if !hasMore {
				return i
			}
		}
	}
}

func (j *jsonTraversal) decodeIndexed(m *keyMatcher, i, depth int) int {
	mapped := m.elements
	i, hasMore := j.enterContainer(i, depth)
	for index := 0; hasMore; index++ {
		if len(mapped) > 0 && mapped[0].elementIndex == index {
			i = j.fields.decodeField(mapped[0], nil, i, depth+1)
			mapped = mapped[1:]
		} else {
			i = j.skipValue(i, depth+1)
			j.row.extra.unmatchedCount++
		}
		i, hasMore = j.nextMember(i, ']')
	}
	return i
}

func (j *jsonTraversal) matchTupleMembers(tuple *columnWriter, form tupleForm, i, depth int) int {
	key := &tuple.elementKeys.start
	i, hasMore := j.enterContainer(i, depth)
	for ; hasMore; i, hasMore = j.nextMember(i, '}') {
		keyStart := i
		key, i = j.matchKey(tuple.elementKeys, key, i)
		if key == nil {
			return -1
		}
		i = j.tuples.assignElement(tuple, form, key, j.data[keyStart:i], i, depth+1)
	}
	return i
}

// matchKey reads the key at i, which follows previous, and its colon. It returns the key's binding
// and the start of its value, or nil with the row's error set.
func (j *jsonTraversal) matchKey(m *keyMatcher, previous *keyBinding, i int) (*keyBinding, int) {
	b := j.data
	if previous == &j.row.keys.uncachedUnknown {
		previous = &m.start // All matchers share that binding, so it must not predict a key.
	}
	if key := previous.next; key != nil && key.matchesAt(b, i) {
		return key, jsonscan.SkipSpace(b, i+len(key.raw))
	}
	const fibonacciMultiplier = 0x9e3779b97f4a7c15
	recent := &m.recent[jsonscan.HashPrefix(b, i)*fibonacciMultiplier>>(64-recentKeyBits)]
	if key := *recent; key != nil && key.matchesAt(b, i) {
		previous.next = key
		return key, jsonscan.SkipSpace(b, i+len(key.raw))
	}
	keyEnd, valueStart, hasEscapes := j.scanKey(i)
	if valueStart < 0 {
		return nil, -1
	}
	key := m.byQuotedKey[string(b[i:keyEnd])]
	if key == nil {
		key = j.row.keys.bind(m, b[i:keyEnd], j.unquote(i, keyEnd, hasEscapes))
	}
	if key.raw != "" {
		previous.next, *recent = key, key
	}
	return key, valueStart
}

// scanKey validates the key at i and its colon. valueStart is -1 with the row's error set.
func (j *jsonTraversal) scanKey(i int) (keyEnd, valueStart int, hasEscapes bool) {
	b := j.data
	if jsonscan.Peek(b, i) != '"' {
		return 0, j.failMalformed(i, "expected a key in double quotes"), false
	}
	keyEnd, hasEscapes = jsonscan.String(b, i)
	if keyEnd < 0 {
		return 0, j.failMalformed(^keyEnd, rejection.InvalidString), false
	}
	colon := jsonscan.SkipSpace(b, keyEnd)
	if jsonscan.Peek(b, colon) != ':' {
		return 0, j.failMalformed(colon, "expected a colon"), false
	}
	return keyEnd, jsonscan.SkipSpace(b, colon+1), hasEscapes
}
