package verify

import (
	"fmt"

	"loader/internal/outcome"
)

// comparison relates one record to the stored rows and the dead letter at its position.
type comparison struct {
	decodedRecord

	hasDeadLetter bool
	// isPartial is set if the dead letter's stage is dlq.StagePartial.
	isPartial              bool
	isStored, isDuplicated bool
	// differs is set if any copy of a stored row has other values, or has no decoded row.
	differs bool
	// isMissingRow is set if a row within the TTL is not stored, and isMissingExpiredRow if a row past it is not.
	isMissingRow, isMissingExpiredRow bool
	hasStoredExpiredRow               bool
}

func (c *comparison) classify() Finding {
	switch {
	case c.isDuplicated:
		return Duplicated
	case c.hasDeadLetter && c.isStored && !c.isPartial: // replayed, possibly after an edit
		return Resolved
	case c.hasDeadLetter:
		return DeadLettered
	case c.differs:
		return Different
	}
	// The outcome determines what must exist for the record.
	switch c.outcome {
	case outcome.Loaded:
		return c.classifyLoaded()
	case outcome.DeadLettered: // The dead letter does not exist.
		return Missing
	default:
		panic(fmt.Sprintf("verify: no finding is defined for outcome %d", c.outcome))
	}
}

func (c *comparison) classifyLoaded() Finding {
	switch {
	case c.isMissingRow:
		return Missing
	case c.isMissingExpiredRow:
		return Expired
	}
	return Matching
}
