package decode

// extraFields collects, for the _extra column, the fields of a row that no column stores completely.
type extraFields struct {
	isEnabled bool
	// unmatchedCount counts such fields, also if isEnabled is false. Only its differences are meaningful.
	unmatchedCount int
	// json is an opening brace and the fields, each followed by a comma.
	json []byte
}

// extraCheckpoint is a state that extraFields can return to.
type extraCheckpoint struct{ length, unmatchedCount int }

func (x *extraFields) reset() { x.json = append(x.json[:0], '{') }

// appendField appends a key, which includes its colon, and a JSON value.
func (x *extraFields) appendField(key, value []byte) {
	x.unmatchedCount++
	if x.isEnabled {
		x.json = append(append(append(x.json, key...), value...), ',')
	}
}

// openObject starts a field whose value is an object of the fields that follow.
func (x *extraFields) openObject(key []byte) { x.json = append(append(x.json, key...), '{') }

// closeObject ends the object of openObject, which must have a field.
func (x *extraFields) closeObject() { x.json = append(x.json[:len(x.json)-1], '}', ',') }

func (x *extraFields) checkpoint() extraCheckpoint {
	return extraCheckpoint{length: len(x.json), unmatchedCount: x.unmatchedCount}
}

func (x *extraFields) restore(c extraCheckpoint) {
	x.json, x.unmatchedCount = x.json[:c.length], c.unmatchedCount
}

// finish returns the row's object, or nil if it has no fields.
func (x *extraFields) finish() []byte {
	if len(x.json) == len("{") {
		return nil
	}
	x.json[len(x.json)-1] = '}'
	return x.json
}
