package table

// ColumnBinding maps a column of a block to a column of the table.
type ColumnBinding struct {
	Column string
	Type   string // of the block's column, which the server casts to the table's type
	Index  int    // of the block's column
	// Present is the index of the block's UInt8 column that flags the rows with a value, or -1 if the
	// table's column has no default expression.
	Present int
}
