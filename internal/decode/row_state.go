package decode

import "loader/internal/columns"

// maxRetainedBytes is the maximum capacity that scratch buffers keep after a large record.
const maxRetainedBytes = 1 << 20

// decodePass is a mode of decoding a row. Nearly every record needs only fastPass.
type decodePass uint8

const (
	// fastPass decodes each value as it is read, and fails if two keys match one column.
	fastPass decodePass = iota
	// resolvePass decodes nothing, and selects the best key for each column.
	resolvePass
	// resolvedPass decodes only the values that resolvePass selected.
	resolvedPass
)

// rowState is the state of the row being decoded, which the JSON and tree traversals share.
type rowState struct {
	generation uint64 // increases with each row, and is never 0
	// fastGeneration is generation in fastPass and 0 in the other passes, so that isFastAssignable is one comparison.
	fastGeneration uint64
	index          int // in the block
	assignedCount  int // of bodyColumns that a key has been assigned to
	// lastNull is the writer that last received null, until its column's rules are applied.
	lastNull *columnWriter
	pass     decodePass
	// hasNullParent is set if an object that would contain a column's field was null.
	hasNullParent bool
	// isPartial is set if a tuple had no element for a part of its value.
	isPartial bool
	// isSchemaless and isDelete describe the row's payload.
	isSchemaless, isDelete bool

	memory   memoryAccount
	counters counterSet
	extra    extraFields
	errors   errorState

	columns         []columnState  // one for each of the plan's columns
	bodyColumns     []*columnState // those that the row's fields fill
	wholeRowColumns []*columnState // those of bodyColumns that are mapped to $
	groups          []boundNestedGroup

	root      *keyMatcher
	keys      keyResolver
	formatter valueFormatter
	redactor  redactor
}

// init creates the columns, and returns their block.
func (r *rowState) init(p *Plan, onLargeRecord func()) *columns.Block {
	block, states := newColumnStates(p.columns)
	r.columns, r.bodyColumns = states, make([]*columnState, 0, len(states))
	for i := range states {
		switch states[i].source {
		case fromBody:
			r.bodyColumns = append(r.bodyColumns, &states[i])
		case fromExtra:
			r.extra.isEnabled = true
		}
	}
	for _, i := range p.wholeRowColumns {
		r.wholeRowColumns = append(r.wholeRowColumns, &states[i])
	}
	for _, group := range p.groups {
		r.groups = append(r.groups, group.bind(states))
	}
	r.root = newKeyMatcher(p.rootPaths, "")
	r.root.reservedNames, r.root.targetsColumns = p.reservedNames, true
	r.keys = keyResolver{columns: states, knownCacheCapacity: maxKnownKeys, unknownCacheCapacity: maxUnknownKeys}
	r.memory = memoryAccount{maxBytes: p.maxRowsBytes, onLargeRecord: onLargeRecord}
	r.redactor.keys, r.redactor.scratch.Reserve = &r.keys, r.memory.reserveForTree
	return block
}

func (r *rowState) beginRow(index int) {
	r.generation++
	r.fastGeneration = 0
	if r.pass == fastPass {
		r.fastGeneration = r.generation
	}
	r.index, r.assignedCount, r.hasNullParent = index, 0, false
	r.extra.reset()
}

// isFastAssignable reports whether the pass is fastPass, and no key of the row is assigned to c yet.
func (r *rowState) isFastAssignable(c *columnState) bool { return c.assignedIn < r.fastGeneration }

// rollBack discards the effects of a failed pass, except those on the block.
func (r *rowState) rollBack() {
	r.counters.rollBack()
	r.errors.reset()
	r.lastNull = nil
}

// release drops the references to the record, and any oversized buffers.
func (r *rowState) release() {
	if r.root.paths.hasExclusions {
		r.redactor.scratch.Release()
	}
	if cap(r.extra.json)+cap(r.keys.normalized)+cap(r.keys.quoted) > maxRetainedBytes {
		r.extra.json, r.keys.normalized, r.keys.quoted = nil, nil, nil
	}
}

// completeBodyColumns fills the body columns that no field was assigned to. It returns false with the error set.
func (r *rowState) completeBodyColumns() bool {
	return r.assignedCount == len(r.bodyColumns) && r.groups == nil || r.fillAbsentAndAlign()
}

func (r *rowState) fillAbsentAndAlign() bool {
	for _, column := range r.bodyColumns {
		if column.assignedIn != r.generation && !r.putAbsent(column) {
			return false
		}
	}
	for i := range r.groups {
		if !r.groups[i].alignLengths(r) {
			return false
		}
	}
	return true
}

// putNull appends a null that the record contains.
func (r *rowState) putNull(w *columnWriter) {
	r.lastNull = w
	w.putNull()
}

// padWithNulls appends count nulls, or returns false if they exceed the memory limit.
func (r *rowState) padWithNulls(w *columnWriter, count int) bool {
	if !r.memory.reserve(count * w.emptyBytes) {
		return false
	}
	for range count {
		w.putNull()
	}
	return true
}
