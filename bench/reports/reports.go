package main

import (
	"context"
	"errors"

	"loader/internal/devstack"
)

// report is a loader command whose result is checked against a plain SQL query.
type report struct {
	name, args    string
	extractCount  func(result) int
	expectedQuery string // returns the value that extractCount must return
}

// result has the JSON fields that the checks read, from all reports.
type result struct {
	Completed, Compensated, Failed, Stuck, Running int
	CompensationFailed                             int          `json:"compensation_failed"`
	Types                                          []eventCount `json:"event_types"`
	Hours                                          []eventCount
	Events                                         []struct{}
	Sagas                                          []struct{ Events []struct{} }
}

type eventCount struct{ Events int }

func (r result) countEventsByType() int { return sumEvents(r.Types) }
func (r result) countEventsByHour() int { return sumEvents(r.Hours) }
func (r result) countEndedSagas() int   { return r.Completed + r.Compensated + r.Failed }
func (r result) countSagas() int        { return r.countEndedSagas() + r.Stuck + r.Running }

func sumEvents(counts []eventCount) (sum int) {
	for _, count := range counts {
		sum += count.Events
	}
	return sum
}

// listReports returns the reports for tenant 1, which has the most events, and for a saga from the
// middle of the time range.
func listReports(ctx context.Context, sql devstack.Client) ([]report, error) {
	rows, err := sql.QueryRows(ctx, `SELECT saga_id, business_id, trace_id, resource_id, request_id FROM audit_events
		JOIN (SELECT * FROM saga_events WHERE tenant_id = 1 AND event_time < now() - INTERVAL 3 DAY ORDER BY event_time DESC LIMIT 1) AS s
		USING (tenant_id, trace_id) LIMIT 1`)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errors.New("found no saga with an audit event")
	}
	sagaID, businessID, traceID, resourceID, requestID := rows[0][0], rows[0][1], rows[0][2], rows[0][3], rows[0][4]
	newSearchReport := func(name, args, predicate string) report {
		return report{"`audit search` " + name, "audit search " + args, func(r result) int { return len(r.Events) },
			"SELECT least(count(), 50) FROM audit_events WHERE " + predicate}
	}
	newShowReport := func(name, id string) report {
		return report{"`saga show` " + name, "saga show " + id, func(r result) int { return len(r.Sagas[0].Events) },
			"SELECT uniqExact(event_id) FROM saga_events WHERE saga_id = '" + sagaID + "'"}
	}
	const (
		auditCountQuery = "SELECT count() FROM audit_events"
		sagaCountQuery  = "SELECT uniqExact(saga_id) FROM saga_events"
	)
	return []report{
		{"`audit top`", "audit top --tenant 1", result.countEventsByType, auditCountQuery + " WHERE tenant_id = 1"},
		{"`audit hourly` of a tenant", "audit hourly --tenant 1", result.countEventsByHour, auditCountQuery + " WHERE tenant_id = 1"},
		{"`audit hourly` of all", "audit hourly", result.countEventsByHour, auditCountQuery},
		newSearchReport("by tenant", "--tenant 1", "tenant_id = 1"),
		newSearchReport("by tenant and actor", "--tenant 1 --actor 10007", "tenant_id = 1 AND actor_id = 10007"),
		newSearchReport("by tenant and resource", "--tenant 1 --resource "+resourceID, "tenant_id = 1 AND resource_id = '"+resourceID+"'"),
		newSearchReport("by actor alone", "--actor 10007", "actor_id = 10007"),
		newSearchReport("by resource alone", "--resource "+resourceID, "resource_id = '"+resourceID+"'"),
		newSearchReport("by request alone", "--request "+requestID, "request_id = '"+requestID+"'"),
		newSearchReport("by trace alone", "--trace "+traceID, "trace_id = '"+traceID+"'"),
		{"`saga stats`", "saga stats", result.countSagas, sagaCountQuery},
		{"`saga stats` of a tenant", "saga stats --tenant 1", result.countSagas, sagaCountQuery + " WHERE tenant_id = 1"},
		{"`saga stats --completed-on`", "saga stats --completed-on send_receipt.started", result.countEndedSagas,
			sagaCountQuery + " WHERE event_type = 'send_receipt.started' OR status IN ('COMPLETED', 'COMPENSATED', 'FAILED')"},
		{"`saga stuck`", "saga stuck --stuck-after 0s", func(r result) int { return r.Stuck },
			"SELECT uniqExact(saga_id) - uniqExactIf(saga_id, status IN ('COMPLETED', 'COMPENSATED', 'FAILED')) FROM saga_events"},
		{"`saga failed`", "saga failed", func(r result) int { return r.CompensationFailed }, sagaCountQuery + " WHERE status = 'FAILED'"},
		newShowReport("by saga id", sagaID),
		newShowReport("by business id", businessID),
	}, nil
}
