package verify

import (
	"fmt"
	"slices"
	"strings"

	"loader/internal/catalog"
	"loader/internal/offset"
	"loader/internal/sink"
)

// RepairPlan is the steps that repair one kind of finding. A step is SQL if it ends in a semicolon, and
// otherwise a shell command. A plan has no steps if none is known to be safe.
type RepairPlan struct {
	Subject string `json:"for"`
	// Notes are sentences to read before the steps.
	Notes []string `json:"notes,omitempty"`
	// ViewTargets are the tables in which the steps may count rows twice.
	ViewTargets []string `json:"view_targets,omitempty"`
	Steps       []string `json:"steps"`
}

const (
	compareSettingsNote = "Compare --map, --time-unit, --exclude, --format, --unwrap, --schema, --message, --group and --config " +
		"with the values that loaded the table."
	manualRepairReference = `"Repairing by hand" in docs/backfill.md`
)

// planBuilder writes the repair plans for a finished comparison.
type planBuilder struct {
	table   *catalog.Description
	reader  *sink.Reader
	rollup  Rollup // may be nil
	report  *Report
	planner *repairPlanner

	routeFlags         string
	verifiedRanges     offset.Ranges
	areSettingsSuspect bool
}

func (b planBuilder) buildPlans() []RepairPlan {
	plans := b.buildMissingPlans()
	if deletions := b.planner.deletions.ranges; len(deletions) > 0 {
		plans = append(plans, b.buildDeletionPlan(deletions))
	}
	for _, withheld := range b.report.Withheld {
		plans = append(plans, explainWithheld(withheld))
	}
	// A rebuild derives the totals from the table, so it must follow the table's repair.
	if !b.report.hasRecordsToRepair() && !b.report.OK {
		plans = append(plans, RepairPlan{Subject: "hourly totals", Steps: []string{b.formatRebuildCommand()}})
	}
	if b.report.DeadLettered > 0 {
		plans = append(plans, b.buildDeadLetterPlan())
	}
	return plans
}

func (b planBuilder) buildMissingPlans() []RepairPlan {
	plans := []RepairPlan{}
	missing := b.report.Ranges[Missing]
	if b.areSettingsSuspect {
		missing = b.planner.confirmedMissing.ranges
	}
	if len(missing) > 0 {
		plans = append(plans, b.buildBackfillPlan("missing records", missing,
			"If these rows were loaded and later deleted, the backfill counts them again in the materialized view targets %s."))
	}
	if b.areSettingsSuspect && b.planner.confirmedMissing.recordCount < b.report.Missing {
		plans = append(plans, RepairPlan{Subject: "missing records, with unconfirmed settings", Steps: []string{}, Notes: []string{
			"verify cannot confirm that the table was loaded with these settings. A backfill with other settings would store incorrect rows.",
			compareSettingsNote,
			"If these settings are correct, run a backfill with them.",
		}})
	}
	return plans
}

func (b planBuilder) buildDeletionPlan(ranges offset.Ranges) RepairPlan {
	plan := b.buildBackfillPlan("duplicated and different records", ranges,
		"A DELETE does not propagate to materialized views, so these steps count the reloaded rows again in %s. Correct those tables afterward.")
	plan.Steps = slices.Insert(plan.Steps, 0, b.table.DeleteSQL()+" WHERE "+b.reader.RangePredicate(ranges)+";")
	return plan
}

// buildBackfillPlan returns the steps that load the ranges. The operand of viewNoteFormat is the list of view targets.
func (b planBuilder) buildBackfillPlan(subject string, ranges offset.Ranges, viewNoteFormat string) RepairPlan {
	plan := RepairPlan{Subject: subject, ViewTargets: b.listViewTargets()}
	if len(plan.ViewTargets) > 0 {
		plan.Notes = []string{fmt.Sprintf(viewNoteFormat, strings.Join(plan.ViewTargets, ", "))}
	}
	if err := b.table.CheckExactlyOnce(); err != nil {
		plan.Notes = append(plan.Notes, "Fix this first, because the backfill may reject the table: "+err.Error())
	}
	var excluded offset.Ranges
	if b.areSettingsSuspect {
		excluded = b.planner.unconfirmedGaps.ranges
	}
	for _, spans := range mergeIntoSpans(ranges, excluded) {
		plan.Steps = append(plan.Steps, b.formatCommand("backfill", formatRangeFlags(spans)))
	}
	if b.rollup != nil {
		plan.Steps = append(plan.Steps, b.formatRebuildCommand())
	}
	return plan
}

func (b planBuilder) buildDeadLetterPlan() RepairPlan {
	plan := RepairPlan{Subject: "dead letters", Steps: []string{b.formatCommand("dlq list", "")}}
	if b.areSettingsSuspect {
		plan.Notes = []string{"Replay the dead letters only with the settings that loaded the table, which may differ from these."}
	} else {
		plan.Steps = append(plan.Steps, b.formatCommand("dlq replay", ""))
	}
	return plan
}

func explainWithheld(withheld WithheldRecords) RepairPlan {
	plan := RepairPlan{Steps: []string{}}
	switch withheld.Reason {
	case UnknownSettings:
		plan.Subject = "records that may have been loaded with other settings"
		plan.Notes = []string{
			"verify cannot confirm that the rows were loaded with these settings. The rows may be correct, so no step deletes them.",
			compareSettingsNote,
			"A column that was added or renamed after the load has the same effect.",
			"If the samples show that the stored rows are incorrect, see " + manualRepairReference + ".",
		}
	case NotLoadable:
		plan.Subject = "stored records that cannot be loaded again"
		plan.Notes = []string{
			"The decoder or the table rejects these records, so a backfill would not restore their rows. No step deletes them.",
			compareSettingsNote,
			"Also check --require, --max-record-size, and the table's types and constraints; then verify again.",
		}
	case PastTTL:
		plan.Subject = "stored records past the TTL"
		plan.Notes = []string{
			"As decoded, these records have rows past the table's TTL, which a backfill would not restore. No step deletes them.",
			"If the records are newer than the TTL, compare --time-unit and --map with the values that loaded the table.",
		}
	case Replayed:
		plan.Subject = "duplicated dead letters"
		plan.Notes = []string{
			"These rows differ from their records and may come from edited dead letters, which a backfill would not restore. No step deletes them.",
			"See " + manualRepairReference + ".",
		}
	}
	const maxShownRanges = 6
	positions := withheld.Ranges[:min(len(withheld.Ranges), maxShownRanges)].String()
	if len(withheld.Ranges) > maxShownRanges {
		positions += ",..."
	}
	plan.Notes = slices.Insert(plan.Notes, 0, fmt.Sprintf("%d record(s), at %s", withheld.Records, positions))
	return plan
}

// listViewTargets returns the tables that views fill, except for the rollup, which a step rebuilds.
func (b planBuilder) listViewTargets() []string {
	var names []string
	for _, shard := range b.table.Shards {
		for _, target := range shard.StorageTables[1:] {
			isRebuilt := b.rollup != nil && b.rollup.IsStoredIn(shard, target)
			if !isRebuilt && target.Engine != "Null" && !slices.Contains(names, target.String()) {
				names = append(names, target.String())
			}
		}
	}
	return names
}

func (b planBuilder) formatCommand(name, arguments string) string {
	return strings.TrimSpace("loader " + name + " " + b.routeFlags + " " + arguments)
}

func (b planBuilder) formatRebuildCommand() string {
	return b.formatCommand("verify", formatRangeFlags(b.verifiedRanges)+" --rebuild-hourly")
}

// mergeIntoSpans merges sorted ranges wherever no excluded offset lies between them. Each list of the
// result has at most one span per partition, as --from and --to require.
func mergeIntoSpans(ranges, excluded offset.Ranges) []offset.Ranges {
	var lists []offset.Ranges
	index := 0
	for i, r := range ranges {
		switch {
		case i == 0 || ranges[i-1].TopicPartition != r.TopicPartition:
			index = 0
		case overlapsAny(r.Span(ranges[i-1].To, r.From), excluded):
			index++
		}
		if index == len(lists) {
			lists = append(lists, nil)
		}
		lists[index] = lists[index].Extend(r)
	}
	return lists
}

func overlapsAny(span offset.Range, ranges offset.Ranges) bool {
	return slices.ContainsFunc(ranges, func(r offset.Range) bool {
		return r.TopicPartition == span.TopicPartition && r.From < span.To && r.To > span.From
	})
}

// formatRangeFlags returns --from and --to for spans, of which each partition has at most one.
func formatRangeFlags(spans offset.Ranges) string {
	var from, to []string
	for _, span := range spans {
		from = append(from, fmt.Sprintf("%d:%d", span.Partition, span.From))
		to = append(to, fmt.Sprintf("%d:%d", span.Partition, span.To))
	}
	return "--from " + strings.Join(from, ",") + " --to " + strings.Join(to, ",")
}
