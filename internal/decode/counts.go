package decode

// Counts receives the statistics of the records that a decoder has loaded.
type Counts interface {
	// Zeroed reports n rows that had no value for a column, and received its type's zero.
	Zeroed(column string, n int)
	// Defaulted reports n rows that had no value for a column, and receive its DEFAULT expression.
	Defaulted(column string, n int)
	// Unknown reports n occurrences of a field that matched no column, by its dotted path, whether or
	// not _extra stored it. The number of distinct paths is bounded: the rest are reported as "".
	Unknown(field string, n int)
}

type counterKind uint8

const (
	unknownField counterKind = iota
	zeroedValue
	defaultedValue
)

// counter is in counterSet.active while its lastRecord is not 0.
type counter struct {
	name string
	kind counterKind
	// total includes the last record that incremented it, which may still fail, and committed does not.
	total, committed int
	lastRecord       uint64
}

// counterSet tracks the counters that have changed, so that a failed record's increments can be undone.
type counterSet struct {
	record       uint64 // differs for each record, and is never 0
	isSuppressed bool
	active       []*counter
}

func (s *counterSet) beginRecord() { s.record++ }

func (s *counterSet) increment(c *counter) {
	if s.isSuppressed {
		return
	}
	if c.lastRecord != s.record {
		if c.lastRecord == 0 {
			s.active = append(s.active, c)
		}
		c.lastRecord, c.committed = s.record, c.total
	}
	c.total++
}

// rollBack undoes the increments of the current record.
func (s *counterSet) rollBack() {
	for _, c := range s.active {
		if c.lastRecord == s.record {
			c.total = c.committed
		}
	}
}

func (s *counterSet) drain(to Counts) {
	for _, c := range s.active {
		switch {
		case c.total == 0:
		case c.kind == unknownField:
			to.Unknown(c.name, c.total)
		case c.kind == zeroedValue:
			to.Zeroed(c.name, c.total)
		case c.kind == defaultedValue:
			to.Defaulted(c.name, c.total)
		}
		c.total, c.lastRecord = 0, 0
	}
	clear(s.active)
	s.active = s.active[:0]
}
