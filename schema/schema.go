// Package schema has the SQL of the built-in audit and saga tables, and of the views that report on them.
//
// The .sql files in this directory are templates. `go generate` expands them into generated/, once for
// a single server and once for a cluster. The loader does not link text/template, whose reflective
// method calls disable the linker's dead-method elimination and add 7 MiB of resident memory.
package schema

import (
	"embed"
	"strings"

	"loader/internal/chsql"
)

//go:generate go run ./internal/generate

// Version is the version of the schema in this package. Version 1 is the tables without VersionView.
const Version = 2

// The names of built-in objects.
const (
	AuditEvents = "audit_events"
	AuditHourly = "audit_events_hourly"
	SagaEvents  = "saga_events"
	// VersionView returns the installed version. A view has no rows to replicate, and is replaced atomically.
	VersionView = "loader_schema"
)

//go:embed generated
var generatedFiles embed.FS

// Layout specifies where the tables are. The zero value is a single server and the connection's database.
type Layout struct {
	Cluster  string
	Database string // required with Cluster
}

// render returns the statements of one generated file. The files are embedded, so a wrong name is a programming error.
func (l Layout) render(name string) []string {
	directory := "generated/single/"
	if l.Cluster != "" {
		directory = "generated/cluster/"
	}
	content, err := generatedFiles.ReadFile(directory + name + ".sql")
	if err != nil {
		panic(err)
	}
	_, script, _ := strings.Cut(string(content), "\n") // The first line marks the file as generated.
	placeholders := strings.NewReplacer(
		"${cluster}", chsql.String(l.Cluster), "${database}", chsql.Name(l.Database), "${database_literal}", chsql.String(l.Database))
	var statements []string
	for statement := range strings.SplitSeq(script, ";\n") {
		if trimmed := strings.TrimSpace(statement); trimmed != "" {
			statements = append(statements, placeholders.Replace(trimmed))
		}
	}
	return statements
}
