// Command generate expands the templates of package schema into its generated/ directory. It runs in
// the directory of that package.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"
)

const header = "-- Code generated from schema/*.sql by `go generate ./schema`. DO NOT EDIT.\n"

func main() {
	files, err := renderFiles(".")
	if err != nil {
		log.Fatal(err)
	}
	for path, content := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

var statementEndPattern = regexp.MustCompile(`;\s*\n`)

// renderFiles returns the content of each generated file by its path.
func renderFiles(schemaDirectory string) (map[string]string, error) {
	templatesByFile := map[string][]string{
		"tables": {"audit_events.sql", "saga_events.sql"},
		"views":  {"audit_views.sql", "saga_views.sql"},
		"alter":  {"alter"},
		"clear":  {"clear"},
		"fill":   {"fill"},
	}
	files := map[string]string{}
	for layoutName, isCluster := range map[string]bool{"single": false, "cluster": true} {
		r := &renderer{isCluster: isCluster, templates: template.New("")}
		if _, err := r.templates.Funcs(r.buildFuncMap()).ParseGlob(filepath.Join(schemaDirectory, "*.sql")); err != nil {
			return nil, err
		}
		for fileName, templateNames := range templatesByFile {
			script, err := r.renderScript(templateNames)
			if err != nil {
				return nil, err
			}
			files[filepath.Join(schemaDirectory, "generated", layoutName, fileName+".sql")] = header + script
		}
	}
	return files, nil
}

// renderer expands the templates for one layout. It leaves placeholders for the cluster and the database.
type renderer struct {
	isCluster bool
	templates *template.Template
}

// selection is the argument of a template that reads part of a table.
type selection struct {
	Filter string
	// Text includes the free-text columns, which are the most expensive to read.
	Text bool
	// Pick replaces Filter. It is a query for one tuple: the saga keys, and totals that accompany each key.
	Pick string
}

func (r *renderer) buildFuncMap() template.FuncMap {
	return template.FuncMap{
		"text":           r.renderTemplate,
		"name":           r.qualifyName,
		"local":          r.qualifyLocalName,
		"onCluster":      r.buildClusterClause,
		"engine":         r.buildEngine,
		"distribute":     r.buildDistributedTable,
		"clustered":      func() bool { return r.isCluster },
		"choose":         func(filter string) selection { return selection{Filter: filter} },
		"chooseWithText": func(filter string) selection { return selection{Filter: filter, Text: true} },
		"choosePicked":   func(pick string) selection { return selection{Pick: pick, Text: true} },
	}
}

// renderScript ends each statement with ";\n", which occurs nowhere else.
func (r *renderer) renderScript(templateNames []string) (string, error) {
	var script strings.Builder
	for _, name := range templateNames {
		text, err := r.renderTemplate(name)
		if err != nil {
			return "", err
		}
		for _, statement := range statementEndPattern.Split(text, -1) {
			if trimmed := strings.TrimSpace(statement); trimmed != "" {
				script.WriteString("\n" + trimmed + ";\n")
			}
		}
	}
	return script.String(), nil
}

func (r *renderer) renderTemplate(name string, argument ...string) (string, error) {
	var text strings.Builder
	err := r.templates.ExecuteTemplate(&text, name, strings.Join(argument, ""))
	return text.String(), err
}

// qualifyName returns the name by which queries refer to a table or a view.
func (r *renderer) qualifyName(name string) string {
	if !r.isCluster {
		return name
	}
	return "${database}." + name
}

// qualifyLocalName returns the name of the table that stores the rows of name.
func (r *renderer) qualifyLocalName(name string) string {
	if !r.isCluster {
		return name
	}
	return r.qualifyName(name + "_local")
}

func (r *renderer) buildClusterClause() string {
	if !r.isCluster {
		return ""
	}
	return " ON CLUSTER ${cluster}"
}

// buildEngine returns the layout's variant of a MergeTree engine. The Keeper path has no {uuid},
// which would differ for a replica that a later migration creates.
func (r *renderer) buildEngine(engine string) string {
	if !r.isCluster {
		return engine
	}
	return "Replicated" + engine + "('/clickhouse/tables/{shard}/{database}/{table}', '{replica}')"
}

// buildDistributedTable returns the statement that creates name over its local tables, if the layout needs one.
func (r *renderer) buildDistributedTable(name, shardingKey string) string {
	if !r.isCluster {
		return ""
	}
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s%s AS %s\nENGINE = Distributed(${cluster}, ${database_literal}, '%s_local', %s);\n",
		r.qualifyName(name), r.buildClusterClause(), r.qualifyLocalName(name), name, shardingKey)
}
