package report

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"loader/internal/clickhouse"
)

// queryGroup runs the independent queries of one report concurrently.
type queryGroup struct {
	group  *errgroup.Group
	ctx    context.Context
	client *clickhouse.Client
}

func newQueryGroup(ctx context.Context, client *clickhouse.Client) queryGroup {
	group, ctx := errgroup.WithContext(ctx)
	return queryGroup{group: group, ctx: ctx, client: client}
}

// startSelect starts a query of a view, whose result is in rows after wait. clauses follows the view in the query.
func (q queryGroup) startSelect[T any](rows *[]T, view, clauses string, params []clickhouse.Param) {
	q.group.Go(func() (err error) {
		*rows, err = q.client.Select[T](q.ctx, buildViewCall(view, params)+" "+clauses, params...)
		return err
	})
}

// startCoverage starts a query of a freshness view, whose result is in coverage after wait.
func (q queryGroup) startCoverage(coverage *Coverage, view string, s Scope) {
	q.group.Go(func() error {
		params := []clickhouse.Param{clickhouse.TimeParam("since", s.Since)}
		rows, err := q.client.Select[Coverage](q.ctx, buildViewCall(view, params), params...)
		if len(rows) == 1 {
			*coverage = Coverage{Since: s.Since.UTC(), Until: s.Until.UTC(), NewestEvent: rows[0].NewestEvent}
		}
		return err
	})
}

// wait waits for all queries, and returns the first error.
func (q queryGroup) wait() error { return q.group.Wait() }

// buildViewCall passes each query parameter to the view's parameter of the same name.
func buildViewCall(view string, params []clickhouse.Param) string {
	typeByName := map[string]string{
		"since": "DateTime64(3, 'UTC')", "until": "DateTime64(3, 'UTC')", "id": "String", "stuck_after": "UInt32", "max_rows": "UInt32",
		"tenants": "Array(UInt64)", "actors": "Array(UInt64)", "requests": "Array(UUID)",
	}
	var arguments []string
	for _, p := range params {
		typeName, found := typeByName[p.Name()]
		if !found {
			typeName = "Array(String)"
		}
		arguments = append(arguments, fmt.Sprintf("%s = {%[1]s:%s}", p.Name(), typeName))
	}
	return view + "(" + strings.Join(arguments, ", ") + ")"
}
