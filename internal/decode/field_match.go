package decode

// fieldRouter passes a row's fields to their columns, for one traversal. Its methods take and return
// indexes as those of traversal do. A key is the JSON text of a field's name, with its colon.
type fieldRouter struct {
	row    *rowState
	values traversal
}

// decodeRow decodes the fields of the object at i into the body columns.
func (f *fieldRouter) decodeRow(i, depth int, suppressCounters bool) int {
	row := f.row
	// A column that is mapped to $ stores every field, so none is unknown.
	row.counters.isSuppressed = suppressCounters || row.wholeRowColumns != nil
	if row.pass == resolvedPass && !f.resolveKeyConflicts(i, depth) {
		return -1
	}
	end := f.values.decodeObject(row.root, i, depth)
	row.counters.isSuppressed = suppressCounters
	if end < 0 || row.assignedCount > 0 && row.wholeRowColumns == nil {
		return end
	}
	return f.finishRow(i, end, depth)
}

// finishRow fills the columns that are mapped to $, and rejects a row that fills no column.
func (f *fieldRouter) finishRow(i, end, depth int) int {
	row, values := f.row, f.values
	hasMatch := row.assignedCount > 0 || row.hasNullParent
	for _, column := range row.wholeRowColumns {
		column.assignedIn = row.generation
		row.assignedCount++
		row.extra.reset()
		if f.decodeColumn(column, row.root, i, depth) < 0 {
			return -1
		}
	}
	switch {
	case hasMatch:
	case values.isEmptyObjectText(i, end):
		return row.errors.fail(i, values.jsonText(i, end), "the object is empty")
	case row.assignedCount == 0 && len(row.bodyColumns) > 0:
		const reason = "no field matches a column: check the table, or use --map or --unwrap"
		return row.errors.fail(values.recordOffset(i), values.jsonText(i, end), reason)
	}
	return end
}

// decodeColumn decodes the value at i into a column, without the fields that m excludes. m may be nil.
func (f *fieldRouter) decodeColumn(c *columnState, m *keyMatcher, i, depth int) int {
	if m.hasExclusions() {
		return f.values.decodeRedacted(c, m, i, depth)
	}
	return f.row.decodeColumn(f.values, c, i, depth)
}

// decodeField decodes a value that goes to any number of columns, completely or in parts, and appends
// to _extra what none of them stores.
func (f *fieldRouter) decodeField(b *keyBinding, key []byte, i, depth int) int {
	if b.isExcluded {
		return f.decodeExcludedField(b, key, i, depth)
	}
	return f.routeField(b, key, i, depth)
}

// decodeExcludedField passes the value only to the columns that name the field, or a part of it.
func (f *fieldRouter) decodeExcludedField(b *keyBinding, key []byte, i, depth int) int {
	if len(b.targets) == 0 && b.children == nil {
		return f.values.skipValue(i, depth)
	}
	row := f.row
	checkpoint, wasSuppressed := row.extra.checkpoint(), row.counters.isSuppressed
	row.counters.isSuppressed = true
	end := f.routeField(b, key, i, depth)
	row.counters.isSuppressed = wasSuppressed
	row.extra.restore(checkpoint)
	return end
}

// coverage is how much of a value some column stores.
type coverage uint8

const (
	notStored coverage = iota
	partlyStored
	fullyStored
)

func (f *fieldRouter) routeField(b *keyBinding, key []byte, i, depth int) int {
	row, values := f.row, f.values
	if b.ambiguityReason != "" {
		return row.errors.fail(values.recordOffset(i), key, b.ambiguityReason)
	}
	firstChar := values.firstChar(i)
	if row.pass == resolvePass {
		return f.rankField(b, firstChar, i, depth)
	}
	end, stored := f.decodeTargets(b, firstChar, i, depth)
	switch {
	case end < 0:
		return -1
	case b.children.hasPathsInto(firstChar):
		return f.decodeChildren(b.children, key, firstChar == '[', stored, i, depth)
	case stored == fullyStored:
		return end
	case stored == partlyStored: // The tuple has counted its unknown fields.
		end, _ = f.appendExtra(b.children, key, i, end)
		return end
	}
	end = values.skipValue(i, depth)
	if end < 0 {
		return -1
	}
	if b.children != nil && firstChar == 'n' {
		row.hasNullParent = true
		return end
	}
	end, isAppended := f.appendExtra(b.children, key, i, end)
	if isAppended {
		row.counters.increment(&b.unknown)
	}
	return end
}

// decodeTargets decodes the value at i into each target that it is assigned to. The end is 0 if there is none.
func (f *fieldRouter) decodeTargets(b *keyBinding, firstChar byte, i, depth int) (end int, stored coverage) {
	row := f.row
	for _, target := range b.targets {
		if target.isGroup && firstChar != '[' {
			continue
		}
		assignedCount := f.assignTarget(target, i)
		if assignedCount < 0 {
			return -1, notStored
		}
		if assignedCount == 0 {
			continue
		}
		row.isPartial = false
		if target.isGroup {
			end = row.groups[target.index].decode(row, f.values, i, depth)
		} else {
			end = f.decodeColumn(&row.columns[target.index], b.children, i, depth)
		}
		if end < 0 {
			row.errors.isKeyConflict = target.rank > 0 // A better key may follow.
			return -1, notStored
		}
		stored = max(stored, partlyStored)
		if !row.isPartial {
			stored = fullyStored
		}
	}
	return end, stored
}

// decodeChildren follows the paths of m into the object or array at i.
func (f *fieldRouter) decodeChildren(m *keyMatcher, key []byte, isArray bool, stored coverage, i, depth int) (end int) {
	row := f.row
	checkpoint, wasSuppressed := row.extra.checkpoint(), row.counters.isSuppressed
	// Removing elements from an array would shift the others, so _extra receives the complete array.
	isIndivisible := isArray || stored != notStored
	row.counters.isSuppressed = wasSuppressed || isIndivisible
	if isArray {
		end = f.values.decodeIndexed(m, i, depth)
	} else {
		row.extra.openObject(key)
		end = f.values.decodeObject(m, i, depth)
	}
	row.counters.isSuppressed = wasSuppressed
	switch {
	case end < 0:
	case stored == fullyStored || row.extra.unmatchedCount == checkpoint.unmatchedCount:
		row.extra.restore(checkpoint)
	case isIndivisible || !row.extra.isEnabled:
		row.extra.json = row.extra.json[:checkpoint.length]
		end, _ = f.appendExtra(m, key, i, end)
	default:
		row.extra.closeObject()
	}
	return end
}

// appendExtra appends a field to _extra, without the fields that m excludes. m may be nil. It returns
// end or -1, and false if nothing of the value remains.
func (f *fieldRouter) appendExtra(m *keyMatcher, key []byte, i, end int) (_ int, isAppended bool) {
	row := f.row
	var text []byte
	if row.extra.isEnabled || m.hasExclusions() {
		text = f.values.jsonText(i, end)
	}
	if m.hasExclusions() {
		var isChanged bool
		text, isChanged = row.redactor.redactText(m, text)
		if !row.errors.checkTree(&row.redactor.scratch) {
			return -1, false
		}
		if isChanged && hasOnlyBrackets(text) {
			return end, false
		}
	}
	row.extra.appendField(key, text)
	return end, true
}
