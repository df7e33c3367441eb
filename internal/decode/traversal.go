package decode

// traversal reads the values of one representation: JSON text, or a tree.Tree.
//
// Each implementation has its own per-value loop, in which all calls are direct. This interface is for
// the rules that exist once for both: it is called once per row, and for the fields that do not go to
// exactly one column, and for named tuples.
//
// A value is identified by an index i: a byte offset in JSON text, and a node in a tree. depth is the
// number of enclosing objects and arrays. The methods that decode or skip return -1 with the row's
// error set. Otherwise they return an end that is not negative, which in JSON text is the offset after
// the value.
type traversal interface {
	// firstChar distinguishes objects, arrays and null, as {, [ and n, from other values.
	firstChar(i int) byte
	// recordOffset returns the byte offset at which the value starts.
	recordOffset(i int) int
	// jsonText returns the text of a value that was decoded or skipped.
	jsonText(i, end int) []byte
	// isEmptyObjectText reports whether the value is the JSON text of an object without members.
	isEmptyObjectText(i, end int) bool
	// skipValue validates a value without storing it.
	skipValue(i, depth int) int

	// decodeValue appends any value to w.
	decodeValue(w *columnWriter, i, depth int) int
	// decodeElements appends each element of an array to w.
	decodeElements(w *columnWriter, i, depth int) (end, count int)
	// decodeRedacted decodes a value into a column, without the fields that m excludes.
	decodeRedacted(c *columnState, m *keyMatcher, i, depth int) int

	// decodeObject decodes a row's object, or a nested object that some of m's paths lead into.
	decodeObject(m *keyMatcher, i, depth int) int
	// decodeIndexed decodes an array, some of whose elements are mapped by their index.
	decodeIndexed(m *keyMatcher, i, depth int) int
	// matchTupleMembers calls tupleDecoder.assignElement for each member of an object.
	matchTupleMembers(tuple *columnWriter, form tupleForm, i, depth int) int
}
