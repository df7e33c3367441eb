package decode

// tupleForm is what the members of an object contain for the elements of a named tuple.
type tupleForm uint8

const (
	oneValue tupleForm = iota
	// arrayOfValues is for a Nested column that is sent as an object of arrays.
	arrayOfValues
)

// tupleElementState is what the current object has supplied for one element of a tuple.
type tupleElementState struct {
	isFilled bool
	// An inexact match is decoded only when the object has ended without the exact name.
	inexactKey   *keyBinding
	inexactIndex int
	tieIndex     int // of a second inexact match of the same rank, or 0
	arrayLength  int // for arrayOfValues; -1 for null
}

func (s *tupleElementState) hasArray() bool { return s.isFilled && s.arrayLength >= 0 }

// tupleDecoder decodes objects into named tuples, for one traversal. Its methods take and return
// indexes as those of traversal do.
type tupleDecoder struct {
	row    *rowState
	values traversal
}

// decodeByName decodes the object at i into a named tuple.
func (d *tupleDecoder) decodeByName(tuple *columnWriter, i, depth int) int {
	end := d.decodeMembers(tuple, oneValue, i, depth)
	if end < 0 {
		return -1
	}
	for k := range tuple.elementStates {
		if !tuple.elementStates[k].isFilled {
			tuple.children[k].putNull()
		}
	}
	return end
}

// decodeObjectOfArrays decodes one array per member into a Nested column that is not flattened.
func (d *tupleDecoder) decodeObjectOfArrays(w *columnWriter, i, depth int) int {
	tuple := w.children[0]
	end := d.decodeMembers(tuple, arrayOfValues, i, depth)
	if end < 0 {
		return -1
	}
	length := -1
	for _, state := range tuple.elementStates {
		if !state.hasArray() {
			continue
		}
		if length >= 0 && state.arrayLength != length {
			return d.row.errors.fail(d.values.recordOffset(i), d.values.jsonText(i, end), reasonUnequalLengths)
		}
		length = state.arrayLength
	}
	length = max(length, 0)
	for k, state := range tuple.elementStates {
		if !state.hasArray() && !d.row.padWithNulls(tuple.children[k], length) {
			return d.row.failTooLarge(d.values.recordOffset(i))
		}
	}
	w.array.Put(length)
	return end
}

// decodeMembers matches the keys of the object at i to the tuple's elements, and decodes at most one
// member for each element.
func (d *tupleDecoder) decodeMembers(tuple *columnWriter, form tupleForm, i, depth int) int {
	clear(tuple.elementStates)
	end := d.values.matchTupleMembers(tuple, form, i, depth)
	if end < 0 {
		return -1
	}
	for k := range tuple.elementStates {
		state, elementEnd := &tuple.elementStates[k], 0
		switch {
		case state.inexactKey == nil:
		case state.isFilled:
			d.discardMember(state.inexactKey)
		case state.tieIndex > 0:
			elementEnd = d.row.rejectValue(d.values, state.tieIndex, depth+1, reasonKeyConflict)
		default:
			elementEnd = d.decodeElement(tuple, form, k, state.inexactIndex, depth+1)
		}
		if elementEnd < 0 {
			return d.row.errors.prependPath("." + tuple.elementNames[k])
		}
	}
	return end
}

// assignElement assigns the value at i to the element that its key matches. It decodes the value
// immediately if the name is exact.
func (d *tupleDecoder) assignElement(tuple *columnWriter, form tupleForm, b *keyBinding, key []byte, i, depth int) (end int) {
	if b.ambiguityReason != "" {
		return d.row.errors.fail(d.values.recordOffset(i), key, b.ambiguityReason)
	}
	if len(b.targets) == 0 {
		d.discardMember(b)
		return d.values.skipValue(i, depth)
	}
	k, rank := b.targets[0].index, b.targets[0].rank
	switch state := &tuple.elementStates[k]; {
	case state.inexactKey != nil && rank > state.inexactKey.targets[0].rank:
		d.discardMember(b)
		end = d.values.skipValue(i, depth)
	case rank > 0:
		state.tieIndex = 0
		if state.inexactKey != nil {
			d.discardMember(state.inexactKey)
			if state.inexactKey.targets[0].rank == rank {
				state.tieIndex = i
			}
		}
		state.inexactKey, state.inexactIndex = b, i
		end = d.values.skipValue(i, depth)
	case state.isFilled:
		end = d.row.rejectValue(d.values, i, depth, reasonKeyConflict)
	case form == oneValue: // The most common case of decodeElement, inlined.
		state.isFilled = true
		end = d.values.decodeValue(tuple.children[k], i, depth)
	default:
		end = d.decodeElement(tuple, form, k, i, depth)
	}
	if end < 0 {
		return d.row.errors.prependPath("." + tuple.elementNames[k])
	}
	return end
}

func (d *tupleDecoder) decodeElement(tuple *columnWriter, form tupleForm, k, i, depth int) (end int) {
	state := &tuple.elementStates[k]
	state.isFilled = true
	if form == oneValue {
		return d.values.decodeValue(tuple.children[k], i, depth)
	}
	switch d.values.firstChar(i) {
	case '[':
		end, state.arrayLength = d.values.decodeElements(tuple.children[k], i, depth)
		return end
	case 'n':
		state.arrayLength = -1
		return d.values.skipValue(i, depth)
	}
	return d.row.rejectValue(d.values, i, depth, "expected an array")
}

// discardMember records a member that the tuple does not store.
func (d *tupleDecoder) discardMember(b *keyBinding) {
	if !b.isExcluded {
		d.row.isPartial = true
		d.row.counters.increment(&b.unknown)
	}
}
