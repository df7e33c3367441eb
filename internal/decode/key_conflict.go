package decode

const reasonKeyConflict = "two keys give a value for it, and neither is spelt more exactly"

// keyChoice is the value that resolvePass selected for a column.
type keyChoice struct {
	generation uint64 // of the row for which the other fields are valid
	rank       int
	valueIndex int
	tieIndex   int // of a second value of the same rank, or 0
}

// listTargetColumns returns the columns that a target fills. The result may use buffer.
func (r *rowState) listTargetColumns(target pathTarget, buffer *[1]*columnState) []*columnState {
	if target.isGroup {
		return r.groups[target.index].unmapped
	}
	buffer[0] = &r.columns[target.index]
	return buffer[:]
}

// assignTarget assigns the value at i to the target's columns, unless resolvePass selected another
// value. It returns the number of columns, or -1 with the row's error set.
func (f *fieldRouter) assignTarget(target pathTarget, i int) (assignedCount int) {
	row := f.row
	var buffer [1]*columnState
	columns := row.listTargetColumns(target, &buffer)
	for _, c := range columns {
		if row.pass == resolvedPass && c.choice.valueIndex != i {
			continue
		}
		if c.assignedIn == row.generation && row.pass == fastPass {
			return row.errors.failKeyConflict(c)
		}
		if c.assignedIn == row.generation {
			return row.errors.failColumn(c, f.values.recordOffset(i), nil, reasonKeyConflict)
		}
		c.assignedIn = row.generation
		assignedCount++
	}
	if assignedCount > 0 && assignedCount < len(columns) {
		const reason = "its Nested group came both as an array of objects and as one array per member"
		return row.errors.failColumn(columns[0], f.values.recordOffset(i), nil, reason)
	}
	row.assignedCount += assignedCount
	return assignedCount
}

// resolveKeyConflicts runs resolvePass on the row at i. It returns false with the row's error set,
// which includes a tie between two keys.
func (f *fieldRouter) resolveKeyConflicts(i, depth int) bool {
	row := f.row
	row.pass = resolvePass
	end := f.values.decodeObject(row.root, i, depth)
	row.pass = resolvedPass
	if end < 0 {
		return false
	}
	for _, c := range row.bodyColumns {
		if c.choice.generation == row.generation && c.choice.tieIndex > 0 {
			row.rejectValue(f.values, c.choice.tieIndex, 0, reasonKeyConflict)
			row.errors.current.Column = c.name
			return false
		}
	}
	return true
}

// rankField is decodeField for resolvePass.
func (f *fieldRouter) rankField(b *keyBinding, firstChar byte, i, depth int) int {
	row := f.row
	for _, target := range b.targets {
		if target.isGroup && firstChar != '[' {
			continue
		}
		var buffer [1]*columnState
		for _, c := range row.listTargetColumns(target, &buffer) {
			if c.choice.generation != row.generation || target.rank < c.choice.rank {
				c.choice = keyChoice{generation: row.generation, rank: target.rank, valueIndex: i}
			} else if target.rank == c.choice.rank {
				c.choice.tieIndex = i
			}
		}
	}
	switch {
	case !b.children.hasPathsInto(firstChar):
		return f.values.skipValue(i, depth)
	case firstChar == '[':
		return f.values.decodeIndexed(b.children, i, depth)
	}
	return f.values.decodeObject(b.children, i, depth)
}
