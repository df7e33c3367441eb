package sample

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"loader/internal/table"
	"loader/internal/workload"
)

// columnPattern captures the name, type, default kind and comment of a column in a CREATE TABLE statement.
var columnPattern = regexp.MustCompile(
	`[(,]\s*(?:--.*\s+)?([a-z_0-9]+) +([A-Z]\w+(?:\((?:[^()]|\([^()]*\))*\))?)( DEFAULT| MATERIALIZED)?( COMMENT '[^']*')?`)

// parseColumns reads the columns from the DDL of the workload's table, so that no server is needed.
func parseColumns(b *testing.B, w workload.Workload) (columns []table.Column) {
	ddl := w.DDL
	if ddl == "" {
		ddl = readBuiltInDDL(b, w.Table)
	}
	ddl, _, _ = strings.Cut(ddl, "ENGINE")
	for _, match := range columnPattern.FindAllStringSubmatch(ddl, -1) {
		name, kind := match[1], strings.TrimSpace(match[3])
		columns = append(columns, table.Column{
			Name: name, Type: match[2], Kind: table.Kind(kind), Expr: kind, Comment: match[4], InPartitionKeyOrTTL: name == "event_time",
		})
	}
	return columns
}

// readBuiltInDDL searches the working directory and its ancestors for the table's file in schema/,
// because the benchmarks run at different depths of the repository.
func readBuiltInDDL(b *testing.B, tableName string) string {
	directory, err := os.Getwd()
	if err != nil {
		b.Fatal(err)
	}
	for {
		ddl, err := os.ReadFile(filepath.Join(directory, "schema", tableName+".sql"))
		if err == nil {
			return string(ddl)
		}
		parent := filepath.Dir(directory)
		if !errors.Is(err, fs.ErrNotExist) || parent == directory {
			b.Fatal(err)
		}
		directory = parent
	}
}
