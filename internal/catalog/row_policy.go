package catalog

import (
	"context"
	"regexp"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/table"
)

var rowPolicyPattern = regexp.MustCompile(`(?i)row.level (security )?filter`)

// CheckRowsVisible reports a row policy that filters the table for the client's user, because the
// loader would load the hidden rows again. The query plan shows a policy without any further grant,
// unless the table is empty or the policy is always true.
func CheckRowsVisible(ctx context.Context, client *clickhouse.Client, d *Description) error {
	for _, shard := range d.Shards {
		var plan proto.ColStr
		isFiltered := false
		err := shard.DeriveClient(client).QueryMetadata(ctx, ch.Query{
			Body:   "EXPLAIN actions = 1 SELECT " + table.Offset + " FROM " + shard.SQLName(),
			Result: proto.Results{{Data: &plan}},
			OnResult: func(context.Context, proto.Block) error {
				isFiltered = isFiltered || rowPolicyPattern.Match(plan.Buf)
				return nil
			},
		})
		if err != nil && !clickhouse.IsServerError(err) {
			return err
		}
		if isFiltered {
			return NewIncompatibleTableError("a row policy filters %s for user %q, so stored rows could look missing and load twice; "+
				"run: CREATE ROW POLICY loader ON %s USING 1 TO %s, and exempt that user from any restrictive policy",
				shard.Source(), client.User, shard.SQLName(), chsql.Name(client.User))
		}
	}
	return nil
}
