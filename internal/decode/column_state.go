package decode

import (
	"bytes"
	"slices"

	"loader/internal/columns"
)

const reasonRequired = "required, but absent, null or empty"

// columnState is a columnSpec that is bound to the buffers of one block.
type columnState struct {
	writer     *columnWriter
	assignedIn uint64         // the generation of the last row in which a key was assigned to the column
	hasRules   bool           // a value that is not null needs applyColumnRules
	present    *columns.Fixed // 0 in the rows that receive the DEFAULT expression; may be nil
	*columnSpec

	absentIn uint64 // the generation of the last row that had no value for the column
	missing  counter
	choice   keyChoice
}

func newColumnStates(specs []*columnSpec) (*columns.Block, []columnState) {
	block, states := columns.NewBlock(), make([]columnState, len(specs))
	for i, spec := range specs {
		c := &states[i]
		c.columnSpec, c.writer = spec, newColumnWriter(spec.typeInfo, spec.name)
		c.hasRules = spec.hasDefault || spec.rejectsZero || spec.rejectsBlank
		c.missing = counter{name: spec.name, kind: zeroedValue}
		block.Add(spec.typeInfo.wireType, c.writer.column)
		if spec.hasDefault {
			c.present, c.missing.kind = columns.NewFixed(1), defaultedValue
			block.Add("UInt8", c.present)
		}
	}
	return block, states
}

// markPresent records that the current row has its own value, and does not receive the DEFAULT expression.
func (c *columnState) markPresent() {
	if c.present != nil {
		c.present.Put(1)
	}
}

// decodeColumn decodes the value at i into a column.
func (r *rowState) decodeColumn(values traversal, c *columnState, i, depth int) int {
	end := values.decodeValue(c.writer, i, depth)
	if r.needsColumnRules(c, end) {
		return r.applyColumnRules(values, c, i, end)
	}
	return end
}

// needsColumnRules reports whether applyColumnRules would have any effect. It can be inlined.
func (r *rowState) needsColumnRules(c *columnState, end int) bool {
	return end < 0 || c.hasRules || r.lastNull == c.writer
}

// applyColumnRules follows the decoding of the value at i into c.writer, which returned end.
func (r *rowState) applyColumnRules(values traversal, c *columnState, i, end int) int {
	if end < 0 {
		return r.errors.setColumn(c.name)
	}
	var reason string
	if r.lastNull == c.writer {
		r.lastNull = nil
		reason = r.applyNullRules(c, true)
	} else {
		reason = r.applyValueRules(c)
	}
	if reason != "" {
		return r.errors.failColumn(c, values.recordOffset(i), values.jsonText(i, end), reason)
	}
	return end
}

// applyValueRules follows the storing of a value. It returns the reason to reject the value, or "".
func (r *rowState) applyValueRules(c *columnState) (reason string) {
	if c.rejectsZero && !slices.ContainsFunc(c.writer.fixed.Row(r.index), func(b byte) bool { return b != 0 }) {
		return "must not be 0 (1970), since it feeds the table's partition key or TTL"
	}
	// Debezium sends blank text for the fields of a deleted row that were not logged. Rejecting such a
	// delete would keep the row in the table.
	if c.rejectsBlank && r.hasBlankText(c.writer) && !r.isDelete {
		return reasonRequired
	}
	c.markPresent()
	return ""
}

// hasBlankText reports whether the current row's text or enum label in w is empty or only white space.
func (r *rowState) hasBlankText(w *columnWriter) bool {
	text, _ := r.formatter.formatText(w, r.index)
	if w.kind == kindFixedString {
		text = bytes.TrimRight(text, "\x00")
	}
	return len(bytes.TrimSpace(text)) == 0
}

// applyNullRules follows putNull, for a field that was null or absent. It returns the reason to reject the row, or "".
func (r *rowState) applyNullRules(c *columnState, isExplicitNull bool) (reason string) {
	switch {
	case c.isRequired && c.rejectsZero:
		return "required, since it feeds the table's partition key or TTL, but absent, null or empty"
	case c.isRequired:
		return reasonRequired
	case c.writer.isNullable && (isExplicitNull || c.present == nil):
		return r.applyValueRules(c)
	case c.present != nil:
		c.present.Put(0)
	}
	c.absentIn = r.generation
	if !c.isMetadataColumn {
		r.counters.increment(&c.missing)
	}
	return ""
}

// putAbsent fills a column whose field was not sent. It returns false with the error set.
func (r *rowState) putAbsent(c *columnState) bool {
	c.writer.putNull()
	reason := r.applyNullRules(c, false)
	return reason == "" || r.acceptUnless(reason, c, nil)
}
