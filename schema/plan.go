package schema

import (
	"fmt"
	"slices"

	"loader/internal/chsql"
)

// Plan has the statements of a migration in two phases.
type Plan struct {
	// Tables creates and alters the tables.
	Tables []string
	// FillsSummaries is set if Finish derives saga_summaries from saga_events. The inserts into
	// saga_events that were running during Tables must then end before Finish starts.
	FillsSummaries bool
	// Finish records the version last, so that an interrupted migration runs again.
	Finish []string
}

// BuildPlan returns the migration from installedVersion to Version. With rebuildSagas, it also empties and refills saga_summaries.
func (l Layout) BuildPlan(installedVersion int, rebuildSagas bool) Plan {
	plan := Plan{Tables: l.render("tables"), FillsSummaries: installedVersion < Version || rebuildSagas}
	if rebuildSagas {
		plan.Tables = slices.Concat([]string{l.buildVersionSQL(1)}, plan.Tables, l.render("clear"))
	}
	if plan.FillsSummaries {
		plan.Tables = append(plan.Tables, l.render("alter")...)
		plan.Finish = l.render("fill")
	}
	plan.Finish = slices.Concat(plan.Finish, l.render("views"), []string{l.buildVersionSQL(Version)})
	return plan
}

// Script returns the statements that upgrade an empty database, or one of any earlier version.
func (l Layout) Script(rebuildSagas bool) []string {
	var statements []string
	if l.Cluster != "" {
		statements = append(statements, l.CreateDatabaseSQL())
	}
	plan := l.BuildPlan(0, rebuildSagas)
	return slices.Concat(statements, plan.Tables, plan.Finish)
}

// CreateDatabaseSQL returns the statement that creates the database if it is missing.
func (l Layout) CreateDatabaseSQL() string {
	return "CREATE DATABASE IF NOT EXISTS " + chsql.Name(l.Database) + l.buildClusterClause()
}

func (l Layout) buildVersionSQL(version int) string {
	name := VersionView
	if l.Cluster != "" {
		name = chsql.Name(l.Database) + "." + name
	}
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s%s AS SELECT %d AS version", name, l.buildClusterClause(), version)
}

func (l Layout) buildClusterClause() string {
	if l.Cluster == "" {
		return ""
	}
	return " ON CLUSTER " + chsql.String(l.Cluster)
}
