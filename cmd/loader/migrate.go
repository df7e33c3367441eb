package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"loader/internal/clickhouse"
	"loader/internal/migrate"
	"loader/schema"
)

func newMigrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Create or upgrade the audit and saga tables, or prepare your own for exactly-once loading",
		Long: "Create or upgrade the audit and saga tables, and the views behind the reports. With --table, prepare\n" +
			"an existing table for exactly-once loading instead. Both are safe to repeat, to interrupt and to run\n" +
			"concurrently with a loader, and neither rewrites data.",
		Example: "  loader migrate --clickhouse clickhouse://localhost:9000/app\n" +
			"  loader migrate --clickhouse clickhouse://ch1:9000/app --cluster main --print\n" +
			"  loader migrate --clickhouse clickhouse://localhost:9000/app --table orders",
		Args: cobra.NoArgs,
	}
	server := addConnectionFlags(cmd)
	var options migrate.Options
	flags := cmd.Flags()
	table := flags.String("table", "", "existing `TABLE` to prepare")
	printOnly := flags.Bool("print", false, "print the SQL and run none of it")
	flags.StringVar(&options.Cluster, "cluster", "",
		"create Replicated tables on every server of this `CLUSTER`, and Distributed tables over them")
	flags.BoolVar(&options.RebuildSagas, "rebuild-sagas", false, "recompute saga_summaries, as is needed after deleting from saga_events")
	cmd.RunE = func(*cobra.Command, []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		printsSchema := *printOnly && *table == ""
		if printsSchema && options.Cluster == "" {
			printSQLStatements(out, schema.Layout{}.Script(options.RebuildSagas))
			return nil
		}
		address, err := server.loadAddress()
		if err != nil {
			return err
		}
		client := clickhouse.NewClient(address)
		defer client.Close()
		switch {
		case printsSchema:
			printSQLStatements(out, schema.Layout{Cluster: options.Cluster, Database: address.Database}.Script(options.RebuildSagas))
			return nil
		// LOADER_TABLE may name a built-in table that has yet to be created or upgraded.
		case *table == "" || !*printOnly && migrate.NeedsSchema(ctx, client, *table, options):
			if err := migrate.ApplySchema(ctx, client, options); err != nil {
				return err
			}
			// The tables may predate the schema, or have additional views.
			return prepareTables(ctx, out, client, migrate.ListEventTables()...)
		case options.RebuildSagas:
			return newUsageError("--rebuild-sagas is for the built-in tables; omit --table")
		case *printOnly:
			return printTablePlan(ctx, out, client, *table)
		}
		return prepareTables(ctx, out, client, *table)
	}
	return cmd
}

func printSQLStatements(out io.Writer, statements []string) {
	for _, sql := range statements {
		fmt.Fprintf(out, "%s;\n\n", sql)
	}
}

func prepareTables(ctx context.Context, out io.Writer, client *clickhouse.Client, tables ...string) error {
	for _, table := range tables {
		if err := migrate.PrepareTable(ctx, client, table); err != nil {
			return err
		}
		fmt.Fprintln(out, formatTableReady(client, table))
	}
	return nil
}

func printTablePlan(ctx context.Context, out io.Writer, client *clickhouse.Client, table string) error {
	isPrepared := true
	err := migrate.PlanTable(ctx, client, table, func(server *clickhouse.Client, sql string) error {
		isPrepared = false
		_, err := fmt.Fprintf(out, "-- on %s\n%s;\n\n", escapeUnprintable(server.Hosts[0]), sql)
		return err
	})
	if err == nil && isPrepared {
		fmt.Fprintln(out, "--", formatTableReady(client, table))
	}
	return err
}

func formatTableReady(client *clickhouse.Client, table string) string {
	database, name := client.SplitName(table)
	return escapeUnprintable(database+"."+name) + " is ready for exactly-once loading"
}
