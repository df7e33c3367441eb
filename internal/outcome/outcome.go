// Package outcome defines what can become of a record. Every command counts records with its types.
package outcome

// Outcome is the result of processing one record.
type Outcome uint8

// Every record has exactly one of these outcomes.
const (
	// Loaded means that the record has rows to insert.
	Loaded Outcome = iota
	// Tombstone means that the record has no value, and therefore no rows.
	Tombstone
	// AlreadyLoaded means that the table contains the record.
	AlreadyLoaded
	// DeadLettered means that the decoder or the server rejects the record.
	DeadLettered
)

// Counters counts records by outcome, and their rows.
type Counters struct {
	// Records is the total of all outcomes. Those that no other field counts are Loaded.
	Records       int64 `json:"records"`
	Bytes         int64 `json:"bytes"`
	Tombstones    int64 `json:"tombstones"`
	AlreadyLoaded int64 `json:"already_loaded"`
	DeadLettered  int64 `json:"dead_lettered"`
	// Rows and Expired count rows, of which a record may have several. A row that is past the TTL
	// on arrival counts only in Expired, although it may have been inserted for the views.
	Rows    int64 `json:"rows"`
	Expired int64 `json:"expired"`
}

// CountRecord counts one record.
func (c *Counters) CountRecord(o Outcome, recordBytes int) {
	c.Records++
	c.Bytes += int64(recordBytes)
	c.addToOutcome(o, 1)
}

// Reclassify changes the outcome of records that are already counted.
func (c *Counters) Reclassify(from, to Outcome, recordCount int) {
	c.addToOutcome(from, -int64(recordCount))
	c.addToOutcome(to, int64(recordCount))
}

func (c *Counters) addToOutcome(o Outcome, delta int64) {
	switch o {
	case Loaded:
	case Tombstone:
		c.Tombstones += delta
	case AlreadyLoaded:
		c.AlreadyLoaded += delta
	case DeadLettered:
		c.DeadLettered += delta
	}
}

// Add adds other counters to these.
func (c *Counters) Add(other Counters) {
	c.Records += other.Records
	c.Bytes += other.Bytes
	c.Tombstones += other.Tombstones
	c.AlreadyLoaded += other.AlreadyLoaded
	c.DeadLettered += other.DeadLettered
	c.Rows += other.Rows
	c.Expired += other.Expired
}
