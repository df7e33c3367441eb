package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/workload"
)

const demoPoisonRate = 0.001

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Load generated events and the events of the checkout example, and print the reports",
		Args:  cobra.NoArgs,
	}
	loader := cmd.Flags().String("loader", "bin/loader", "path of the loader binary")
	checkout := cmd.Flags().String("checkout", "bin/checkout", "path of the examples/checkout binary")
	return withStack(cmd, func(ctx context.Context, stack *devstack.Stack, _ []string) error {
		admin, err := kadm.NewOptClient(kgo.SeedBrokers(stack.Kafka.Addr()))
		if err != nil {
			return err
		}
		defer admin.Close()
		dir, err := os.MkdirTemp("", "demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		d := demo{binaries: map[string]string{}, dir: dir, brokers: stack.Kafka.Addr(), sql: stack.ClickHouse.Client(), admin: admin}
		for name, path := range map[string]string{"loader": *loader, "checkout": *checkout} {
			if d.binaries[name], err = filepath.Abs(path); err != nil {
				return err
			}
		}
		return d.run(ctx)
	})
}

type demo struct {
	binaries     map[string]string // paths by command name
	dir, brokers string            // dir is the working directory of the commands
	sql          devstack.Client
	admin        *kadm.Client
}

func (d demo) run(ctx context.Context) error {
	fmt.Printf("Started ClickHouse and Kafka\n$ export LOADER_CLICKHOUSE=%s LOADER_BROKERS=%s\n", d.sql.URL(), d.brokers)
	if err := d.runCommands(ctx, "loader migrate"); err != nil {
		return err
	}
	if err := d.loadAuditBacklog(ctx); err != nil {
		return err
	}
	return d.runCheckouts(ctx)
}

// loadAuditBacklog loads generated audit events, checks the row and dead letter counts, and runs "loader verify".
func (d demo) loadAuditBacklog(ctx context.Context) error {
	printHeading("A backlog of audit events, some of them poison")
	w := workload.Audit()
	w.PoisonRate = demoPoisonRate
	if err := devstack.CreateTopic(ctx, d.admin, w.Name, w.PartitionCount, nil); err != nil {
		return err
	}
	var producedCount, validCount int
	hourlyCounts := []int{8_000, 14_000, 26_000, 41_000, 47_000, 33_000, 19_000, 12_000}
	for i, count := range hourlyCounts {
		startTime := time.Now().Truncate(time.Hour).Add(time.Duration(i-len(hourlyCounts)) * time.Hour)
		source := workload.Source{Seed: uint64(i), StartTime: startTime}
		if _, err := w.Produce(ctx, []string{d.brokers}, w.Name, source, count); err != nil {
			return err
		}
		producedCount += count
		validCount += w.CountValidRecords(source, count)
	}
	fmt.Printf("Produced %d records (%d of them poison) to topic %s\n", producedCount, producedCount-validCount, w.Name)
	rows, err := d.load(ctx, w.Name, w.Table)
	if err != nil {
		return err
	}
	deadLetters, err := devstack.ReadTopic(ctx, []string{d.brokers}, w.Name+".dlq")
	if err != nil {
		return err
	}
	if rows != validCount || len(deadLetters) != producedCount-validCount {
		return fmt.Errorf("got %d rows and %d dead letters, expected %d and %d",
			rows, len(deadLetters), validCount, producedCount-validCount)
	}
	route := " --topic " + w.Name + " --table " + w.Table
	return d.runCommands(ctx, "loader verify"+route, "loader dlq list"+route)
}

// load runs the loader to the end of topic, and returns the number of rows of table that come from topic.
func (d demo) load(ctx context.Context, topic, table string) (int, error) {
	args := []string{"run", "--topic", topic, "--table", table}
	fmt.Println("\n$ loader", strings.Join(args, " "))
	target, err := devstack.NewCommitTarget(ctx, d.admin, "loader."+devstack.Database+"."+table, topic)
	if err != nil {
		return 0, err
	}
	run, err := target.RunConsumer(ctx, d.binaries["loader"], append(args, "--brokers", d.brokers, "--clickhouse", d.sql.URL())...)
	if err != nil {
		return 0, err
	}
	rows, err := d.sql.QueryInt(ctx, fmt.Sprintf("SELECT count() FROM %s WHERE _topic = '%s'", table, topic))
	if err == nil {
		fmt.Printf("%d rows after %s\n", rows, run.Elapsed.Round(time.Millisecond))
	}
	return int(rows), err
}

// newCommand splits line at spaces, without quoting rules, and returns the command.
func (d demo) newCommand(ctx context.Context, line string) *exec.Cmd {
	words := strings.Fields(line)
	cmd := exec.CommandContext(ctx, d.binaries[words[0]], words[1:]...)
	cmd.Env = append(devstack.CleanEnviron(), "LOADER_CLICKHOUSE="+d.sql.URL(), "LOADER_BROKERS="+d.brokers)
	cmd.Dir, cmd.Stderr = d.dir, os.Stderr
	return cmd
}

// runCommands prints and runs each command line. A command with --crash-after must exit by SIGKILL.
func (d demo) runCommands(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		fmt.Println("\n$", line)
		cmd := d.newCommand(ctx, line)
		cmd.Stdout = os.Stdout
		err := cmd.Run()
		expectsCrash := strings.Contains(line, "--crash-after")
		hasCrashed := cmd.ProcessState.String() == "signal: killed" && ctx.Err() == nil
		switch {
		case expectsCrash && hasCrashed:
			fmt.Println("Killed")
		case expectsCrash && err == nil:
			return fmt.Errorf("%s: did not crash", line)
		case err != nil:
			return fmt.Errorf("%s: %w", line, err)
		}
	}
	return nil
}

func printHeading(text string) { fmt.Printf("\n=== %s ===\n", text) }
