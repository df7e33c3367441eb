package verify

import (
	"context"

	"loader/internal/offset"
	"loader/internal/outcome"
)

// WithholdReason is why deleting a record's rows and loading the record again could lose correct data.
type WithholdReason string

// The reasons for which a record is withheld from deletion.
const (
	notWithheld WithholdReason = ""
	// UnknownSettings means that the rows may have been loaded with other settings or other columns.
	UnknownSettings WithholdReason = "unknown_settings"
	// NotLoadable means that the decoder or the table rejects the record.
	NotLoadable WithholdReason = "not_loadable"
	// PastTTL means that one of the rows is expired, so a backfill would not restore it.
	PastTTL WithholdReason = "past_ttl"
	// Replayed means that the rows came from a dead letter, which may have been edited.
	Replayed WithholdReason = "replayed"
)

var withholdReasons = []WithholdReason{UnknownSettings, NotLoadable, PastTTL, Replayed}

// WithheldRecords is duplicated and different records that no repair plan deletes. Ranges cover no other records.
type WithheldRecords struct {
	Reason  WithholdReason `json:"reason"`
	Records int64          `json:"records"`
	Ranges  offset.Ranges  `json:"ranges"`
}

// repairPlanner decides which records a repair may delete or load. It takes records in order of position.
type repairPlanner struct {
	history              *settingsHistory
	hasUncomparedColumns bool
	// ordinal counts the records and the orphan rows so far.
	ordinal int64

	// deletions covers only records that a backfill restores.
	deletions rangeList
	withheld  map[WithholdReason]*rangeList
	// confirmedMissing covers the missing records that were loaded before with the same settings.
	// unconfirmedGaps covers every other record for which a backfill would write a row or a dead letter.
	confirmedMissing, unconfirmedGaps rangeList

	// hasUnconfirmedDifference is evidence that the verification's settings differ from those of the load,
	// and hasCompleteMatch is evidence that they are the same.
	hasUnconfirmedDifference, hasCompleteMatch bool
}

func newRepairPlanner(history *settingsHistory, hasUncomparedColumns bool) *repairPlanner {
	spanningList := rangeList{spansWhenFull: true}
	p := &repairPlanner{
		history: history, hasUncomparedColumns: hasUncomparedColumns, withheld: map[WithholdReason]*rangeList{},
		deletions: spanningList, confirmedMissing: spanningList, unconfirmedGaps: spanningList,
	}
	for _, reason := range withholdReasons {
		p.withheld[reason] = &rangeList{}
	}
	return p
}

// addOrphanRow takes a stored row whose record is not in the topic.
func (p *repairPlanner) addOrphanRow() {
	p.ordinal++ // The records on either side are not adjacent.
	p.deletions.closeLastRange()
}

// addRecord returns false if the record needs a repair, but is omitted because its list is full.
func (p *repairPlanner) addRecord(ctx context.Context, finding Finding, record *comparison, batch *evaluatedBatch) (bool, error) {
	p.ordinal++
	if finding == Matching && !p.hasCompleteMatch {
		p.hasCompleteMatch = p.isFullyCompared(record, batch)
	}
	if record.isMissingRow || finding == Missing {
		if err := p.addGap(ctx, finding, record.position); err != nil {
			return false, err
		}
	}
	mayBeSpanned := record.isStored && p.deletions.canSpan(record.position.TopicPartition)
	if !finding.requiresDeletion() && !mayBeSpanned {
		return true, nil
	}
	hasSameSettings, err := p.history.hasSameSettings(ctx, record.position)
	if err != nil {
		return false, err
	}
	if record.differs && !record.hasDeadLetter && !hasSameSettings {
		p.hasUnconfirmedDifference = true
	}
	reason, err := p.findWithholdReason(ctx, record, batch, hasSameSettings)
	if err != nil {
		return false, err
	}
	list := &p.deletions
	if reason != notWithheld {
		p.deletions.closeLastRange()
		list = p.withheld[reason]
	}
	if !finding.requiresDeletion() {
		return true, nil
	}
	return list.addRecord(record.position, p.ordinal), nil
}

// addGap takes a record for which a backfill would write a row or a dead letter.
func (p *repairPlanner) addGap(ctx context.Context, finding Finding, position offset.Position) error {
	hasSameSettings, err := p.history.hasSameSettings(ctx, position)
	switch {
	case err != nil:
		return err
	case !hasSameSettings:
		p.unconfirmedGaps.addRecord(position, p.ordinal)
		p.deletions.closeLastRange()
		p.confirmedMissing.closeLastRange()
	case finding == Missing:
		p.confirmedMissing.addRecord(position, p.ordinal)
	}
	return nil
}

// isFullyCompared reports whether equal digests prove that a reload stores the same values. A column that
// these settings exclude, or that takes its DEFAULT, may have been filled under other settings.
func (p *repairPlanner) isFullyCompared(record *comparison, batch *evaluatedBatch) bool {
	return !p.hasUncomparedColumns && batch.hasAllValues(&record.decodedRecord)
}

// findWithholdReason examines a record that has stored rows. The check that costs queries comes last.
func (p *repairPlanner) findWithholdReason(
	ctx context.Context, record *comparison, batch *evaluatedBatch, hasSameSettings bool,
) (WithholdReason, error) {
	switch {
	case record.hasDeadLetter && record.differs:
		return Replayed, nil
	case record.outcome == outcome.DeadLettered:
		return NotLoadable, nil
	case record.hasStoredExpiredRow:
		return PastTTL, nil
	case !hasSameSettings && (record.differs || record.isMissingRow || !p.isFullyCompared(record, batch)):
		return UnknownSettings, nil
	}
	isRejected, err := batch.isRejectedOnInsert(ctx, record.position)
	if isRejected {
		return NotLoadable, err
	}
	return notWithheld, err
}

// areSettingsSuspect reports whether loading with the verification's settings may store incorrect rows.
func (p *repairPlanner) areSettingsSuspect(ctx context.Context, hasMissingRecords bool) (bool, error) {
	if p.hasUnconfirmedDifference || p.hasCompleteMatch || !hasMissingRecords {
		return p.hasUnconfirmedDifference, nil
	}
	return p.history.hasOnlyOtherSettings(ctx)
}

func (p *repairPlanner) listWithheld() []WithheldRecords {
	withheld := []WithheldRecords{}
	for _, reason := range withholdReasons {
		if list := p.withheld[reason]; list.recordCount > 0 {
			withheld = append(withheld, WithheldRecords{Reason: reason, Records: list.recordCount, Ranges: list.ranges})
		}
	}
	return withheld
}
