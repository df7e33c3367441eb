package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ClickHouse/ch-go"

	"loader/internal/catalog"
	"loader/internal/chsql"
	"loader/internal/clickhouse"
)

// ErrNoSandbox reports that rows cannot be tested on temporary copies of the tables.
var ErrNoSandbox = errors.New("cannot create the temporary tables that find a record which an index, a projection, " +
	"the engine or a view rejects; this needs the grants for temporary tables in docs/security.md")

// sandbox is a temporary copy of a table and of each view target, on a dedicated connection. An insert
// into the sandbox fails as the real insert would, whatever the cause, and has no other effect. The
// server drops the copies when the connection closes. A sandbox is not safe for concurrent use.
type sandbox struct {
	session  *clickhouse.Session
	settings []ch.Setting
	// stages has the table first, and each view after the stage that it reads.
	stages []*stage
}

// stage is the table, or one view with its target.
type stage struct {
	parent *stage // nil for the table
	// For the table, only view.Target is set.
	view catalog.View
	// storageCopy has the target's engine, keys, indexes and constraints. inputCopy has only its
	// columns, and contains the block that the next views read; its name is empty if there are none.
	storageCopy, inputCopy string
}

func (s *stage) String() string {
	if s.parent == nil {
		return "table " + s.view.Target.String()
	}
	return "view " + s.view.Object.String()
}

// openSandbox copies the tables of one shard of d. The caller must close the sandbox.
func openSandbox(ctx context.Context, client *clickhouse.Client, d *catalog.Description, chain *catalog.Chain) (*sandbox, error) {
	session, err := chain.DeriveClient(client).OpenSession(ctx)
	if err != nil {
		return nil, err
	}
	s := &sandbox{session: session, settings: buildBlockSettings(chain)}
	root := chain.Source()
	if !d.IsSharded && d.Distributed != nil && d.Distributed.Local != nil {
		// A Distributed table rejects the rows that its shards reject.
		local := d.Distributed.Local
		root.Engine, root.EngineSQL, root.Elements = local.Engine, local.EngineSQL, local.Elements
	}
	err = s.addStage(ctx, chain.Views, &stage{view: catalog.View{Target: root}})
	if err == nil {
		return s, nil
	}
	s.close()
	if clickhouse.IsServerError(err) {
		return nil, fmt.Errorf("%w: %w", ErrNoSandbox, err)
	}
	return nil, err
}

func (s *sandbox) close() { s.session.Close() }

func (s *sandbox) exec(ctx context.Context, query ch.Query) error {
	query.Settings = s.settings
	return s.session.Exec(ctx, query)
}

// addStage adds a stage and, recursively, those of the views that read its target.
func (s *sandbox) addStage(ctx context.Context, views []catalog.View, added *stage) error {
	target := added.view.Target
	added.storageCopy = fmt.Sprintf("__storage%d", len(s.stages))
	s.stages = append(s.stages, added)
	if err := s.createTable(ctx, added.storageCopy, target.Elements, buildCopyEngineSQL(target)); err != nil {
		return err
	}
	for _, view := range views {
		if view.Source.QualifiedName != target.QualifiedName {
			continue
		}
		if added.inputCopy == "" {
			// With the table's own name, a view's references of the form table.column still resolve.
			name := chsql.Name(target.Name)
			if slices.ContainsFunc(s.stages, func(other *stage) bool { return other.inputCopy == name }) {
				name = added.storageCopy + "_input"
			}
			added.inputCopy = name
			if err := s.createTable(ctx, name, listMemoryTableColumns(target), "Memory"); err != nil {
				return err
			}
		}
		if err := s.addStage(ctx, views, &stage{parent: added, view: view}); err != nil {
			return err
		}
	}
	return nil
}

func (s *sandbox) createTable(ctx context.Context, name string, elements []string, engine string) error {
	return s.exec(ctx, ch.Query{Body: fmt.Sprintf("CREATE TEMPORARY TABLE %s (%s) ENGINE = %s", name, strings.Join(elements, ", "), engine)})
}

// insert passes rows through the views that lead to a stage, and stores the result in the stage's storageCopy.
func (s *sandbox) insert(ctx context.Context, target *stage, rows rowSelection) error {
	return s.insertInto(ctx, target.storageCopy, target, rows)
}

func (s *sandbox) insertInto(ctx context.Context, copyName string, target *stage, rows rowSelection) error {
	if target.parent != nil {
		source := target.parent.inputCopy
		if err := s.exec(ctx, ch.Query{Body: "TRUNCATE TEMPORARY TABLE " + source}); err != nil {
			return err
		}
		if err := s.insertInto(ctx, source, target.parent, rows); err != nil {
			return err
		}
		rows = selectThroughView(target.view, source)
	}
	return s.exec(ctx, rows.newQuery(fmt.Sprintf("INSERT INTO %s (%s) %s", copyName, strings.Join(rows.columns, ", "), rows.sql)))
}

// selectThroughView applies the view's query to the table sourceName. Like the server, it matches columns by name.
func selectThroughView(view catalog.View, sourceName string) rowSelection {
	var names []string
	targetColumns := view.Target.ListColumnNames()
	for _, name := range view.Object.ListColumnNames() {
		if slices.Contains(targetColumns, name) {
			names = append(names, chsql.Name(name))
		}
	}
	query := chsql.ReplaceTable(view.Query, view.Source.Database, view.Source.Name, sourceName)
	return rowSelection{columns: names, sql: fmt.Sprintf("SELECT %s FROM (%s)", strings.Join(names, ", "), query)}
}

// listMemoryTableColumns returns the column declarations without the clauses that only a MergeTree table accepts.
func listMemoryTableColumns(t catalog.StorageTable) []string {
	declarations := t.ListColumnDeclarations()
	for i := range declarations {
		for _, clause := range []string{" CODEC(", " STATISTICS(", " TTL ", " SETTINGS "} {
			declarations[i], _, _ = chsql.Cut(declarations[i], clause)
		}
	}
	return declarations
}

// buildCopyEngineSQL returns the engine of a copy that checks rows as t does, on the default disk and
// without replicas. An engine outside the MergeTree family may write elsewhere, so Null replaces it.
func buildCopyEngineSQL(t catalog.StorageTable) string {
	if !t.IsMergeTree() {
		return "Null"
	}
	clauses, settingList, _ := chsql.Cut(strings.TrimPrefix(t.EngineSQL, t.Engine), " SETTINGS ")
	var arguments []string
	if strings.HasPrefix(clauses, "(") {
		argumentList := chsql.Inside(clauses)
		arguments = chsql.Split(argumentList)
		clauses = clauses[len(argumentList)+2:]
	}
	if t.IsReplicated() {
		arguments = arguments[min(len(arguments), 2):] // removes the Keeper path and the replica name
	}
	keyClauses, ttl, _ := chsql.Cut(clauses, " TTL ")
	if _, _, hasMove := chsql.Cut(ttl, " TO "); hasMove {
		clauses = keyClauses
	}
	settings := []string{
		"fsync_after_insert = 0", "fsync_part_directory = 0", "parts_to_delay_insert = 1000000", "parts_to_throw_insert = 1000000",
	}
	for _, setting := range chsql.Split(settingList) {
		if strings.HasPrefix(setting, "allow_") || strings.HasPrefix(setting, "deduplicate_merge_projection_mode") {
			settings = append(settings, setting)
		}
	}
	return fmt.Sprintf("%s(%s)%s SETTINGS %s", t.BaseEngine(), strings.Join(arguments, ", "), clauses, strings.Join(settings, ", "))
}
