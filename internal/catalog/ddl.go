package catalog

import (
	"fmt"
	"slices"
	"strings"

	"loader/internal/chsql"
	"loader/internal/table"
)

// applyElements sets the constraints and the column TTLs, which only the CREATE statement shows.
func applyElements(t *table.Table, elements []string) {
	for _, element := range elements {
		firstWord, rest, _ := chsql.Cut(element, " ")
		name, expr, isCheck := chsql.Cut(rest, " CHECK ")
		_, _, hasTTL := chsql.Cut(rest, " TTL ")
		column := t.Column(chsql.Unquote(firstWord))
		switch {
		case firstWord == "CONSTRAINT" && isCheck:
			t.Constraints = append(t.Constraints, table.Constraint{Name: chsql.Unquote(name), Expr: expr})
		case hasTTL && column != nil:
			column.Expires = true
		}
	}
}

func listIndexNames(elements []string) []string {
	var names []string
	for _, element := range elements {
		if rest, isIndex := strings.CutPrefix(element, "INDEX "); isIndex {
			names = append(names, parseLeadingName(rest))
		}
	}
	return names
}

// applyReplacingEngine sets the version column, the deleted column and the key of a ReplacingMergeTree table.
func applyReplacingEngine(t *table.Table, row systemTablesRow) {
	if !strings.HasSuffix(row.Engine, "ReplacingMergeTree") {
		return
	}
	// The Keeper path and the replica name of a Replicated engine are string literals.
	names := slices.DeleteFunc(row.listEngineArguments(), func(argument string) bool { return strings.HasPrefix(argument, "'") })
	names = append(names, "", "")
	t.Version = chsql.Unquote(names[0])
	t.Deleted = chsql.Unquote(names[1])
	t.ReplacingKey = row.sortingKey
}

// expiryComparison follows each expiry time in Table.TTLPredicate.
const expiryComparison = ") <= now()"

// AdvanceTTLPredicate returns the predicate for the rows that ttlPredicate selects after a SQL interval.
func AdvanceTTLPredicate(ttlPredicate, interval string) string {
	return strings.ReplaceAll(ttlPredicate, expiryComparison, expiryComparison+" + "+interval)
}

// applyTTL sets TTLPredicate and TTLExpr, and marks the columns that the partition key or the TTL reads.
func applyTTL(t *table.Table, engineClauses string) {
	_, ttl, _ := chsql.Cut(engineClauses, " TTL ")
	ttl, _, hasGroupBy := chsql.Cut(ttl, " GROUP BY ") // The commas after GROUP BY do not separate rules.
	var predicates []string
	exprs := []string{t.PartitionKey}
	rules := chsql.Split(ttl)
	for i, rule := range rules {
		expiry, condition, isConditional := chsql.Cut(rule, " WHERE ")
		expiry, _, isMove := chsql.Cut(expiry, " TO ")
		expiry, _, isRecompression := chsql.Cut(expiry, " RECOMPRESS ")
		exprs = append(exprs, expiry)
		isRollup := hasGroupBy && i == len(rules)-1
		if isMove || isRecompression || isRollup {
			continue
		}
		t.TTLExpr = ""
		if len(predicates) == 0 && !isConditional {
			t.TTLExpr = expiry
		}
		// To the server, an expiry time of 0 means never.
		predicate := fmt.Sprintf("(%s%s AND toUnixTimestamp(toDateTime(%[1]s)) != 0", expiry, expiryComparison)
		if isConditional {
			predicate += " AND (" + condition + ")"
		}
		predicates = append(predicates, predicate)
	}
	t.TTLPredicate = strings.Join(predicates, " OR ")
	for _, column := range t.ListDependencies(func(*table.Column) bool { return true }, exprs...) {
		column.InPartitionKeyOrTTL = true
	}
}
