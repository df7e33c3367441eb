package decode

import "loader/internal/decode/jsonscan"

const reasonPrefixMapKey = "a key of the map: "

func (j *jsonTraversal) decodeElements(w *columnWriter, i, depth int) (end, count int) {
	row := j.row
	i, hasMore := j.enterContainer(i, depth)
	for ; hasMore; i, hasMore = j.nextMember(i, ']') {
		if !row.memory.reserve(w.emptyBytes) {
			return row.failTooLarge(i), 0
		}
		i = j.decodeValue(w, i, depth+1)
		if i < 0 {
			return row.errors.prependIndex(count), 0
		}
		count++
	}
	return i, count
}

func (j *jsonTraversal) decodeMap(w *columnWriter, i, depth int) int {
	row, keys, values, count := j.row, w.children[0], w.children[1], 0
	i, hasMore := j.enterContainer(i, depth)
	for ; hasMore; i, hasMore = j.nextMember(i, '}') {
		keyStart := i
		keyEnd, valueStart, hasEscapes := j.scanKey(keyStart)
		if valueStart < 0 {
			return -1
		}
		if !row.memory.reserve(keys.emptyBytes + values.emptyBytes) {
			return row.failTooLarge(keyStart)
		}
		reason := row.putText(keys, j.unquote(keyStart, keyEnd, hasEscapes))
		if reason != "" {
			return row.errors.fail(keyStart, j.data[keyStart:keyEnd], reasonPrefixMapKey+reason)
		}
		i = j.decodeValue(values, valueStart, depth+1)
		if i < 0 {
			return row.errors.prependMapKey(j.unquote(keyStart, keyEnd, hasEscapes))
		}
		count++
	}
	if i >= 0 {
		w.array.Put(count)
	}
	return i
}

func (j *jsonTraversal) decodeTupleByPosition(w *columnWriter, start, depth int) int {
	count := 0
	i, hasMore := j.enterContainer(start, depth)
	for ; hasMore && count < len(w.children); i, hasMore = j.nextMember(i, ']') {
		i = j.decodeValue(w.children[count], i, depth+1)
		if i < 0 {
			return j.row.errors.prependIndex(count)
		}
		count++
	}
	if i >= 0 && (hasMore || count < len(w.children)) {
		return j.row.rejectValue(j, start, depth, w.mismatchReason)
	}
	return i
}

// enterContainer reads the opening bracket at i. It returns the start of the first member and true,
// or else the container's end or -1.
func (j *jsonTraversal) enterContainer(i, depth int) (_ int, hasMore bool) {
	if depth >= jsonscan.MaxDepth {
		return j.failInvalidValue(i, true), false
	}
	closer := j.data[i] + 2 // in ASCII, for both kinds of bracket
	i = jsonscan.SkipSpace(j.data, i+1)
	if jsonscan.Peek(j.data, i) == closer {
		return i + 1, false
	}
	return i, true
}

// nextMember reads the separator after a member that ends at i, and returns as enterContainer does.
// It passes on an i of -1.
func (j *jsonTraversal) nextMember(i int, closer byte) (_ int, hasMore bool) {
	if i < 0 {
		return -1, false
	}
	i = jsonscan.SkipSpace(j.data, i)
	switch jsonscan.Peek(j.data, i) {
	case ',':
		return jsonscan.SkipSpace(j.data, i+1), true
	case closer:
		return i + 1, false
	}
	return j.failMalformed(i, "expected a comma or a closing bracket"), false
}
