// Command checkout is a small orchestrated saga that emits audit and saga events through an outbox.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	root := &cobra.Command{
		Use:               "checkout",
		Short:             "A saga that creates an order, reserves stock, charges and confirms",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	dir := root.PersistentFlags().String("dir", "checkout-data", "directory of the databases")
	root.AddCommand(newRunCommand(dir), newRelayCommand(dir), newParkedCommand(dir), newStateCommand(dir))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	if err != nil && ctx.Err() == nil { // A signal needs no graceful shutdown: the process can stop at any point.
		fmt.Fprintln(os.Stderr, "checkout:", err)
		os.Exit(1)
	}
	stop()
}

func newRunCommand(dir *string) *cobra.Command {
	cmd := &cobra.Command{Use: "run", Short: "Place orders, and run new and unfinished sagas", Args: cobra.NoArgs}
	orderCount := cmd.Flags().Int("orders", 100, "place orders until there are this many")
	seed := cmd.Flags().Uint64("seed", 1, "seed of the orders and the failures")
	failureRate := cmd.Flags().Float64("failures", 0, "fraction of calls that fail, from 0 to 1")
	idleTimeout := cmd.Flags().Duration("idle", 500*time.Millisecond, "exit when no saga is due within this time; 0 disables the timeout")
	crashAfter := cmd.Flags().Int64("crash-after", 0, "kill -9 this process after this many commits")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !(*failureRate >= 0 && *failureRate <= 1) {
			return errors.New("--failures must be between 0 and 1")
		}
		if err := os.MkdirAll(*dir, 0o750); err != nil {
			return err
		}
		ctx, crash := cmd.Context(), newCountdown(*crashAfter, killProcess)
		db, err := openStore(ctx, *dir, crash)
		if err != nil {
			return err
		}
		defer db.Close()
		backends, err := openServices(ctx, *dir, crash)
		if err != nil {
			return err
		}
		defer backends.Close()
		o := orchestrator{store: db, network: &network{services: backends, seed: *seed, failureRate: *failureRate}}
		if err := o.run(ctx, *orderCount, *idleTimeout); err != nil {
			return err
		}
		return printSummary(ctx, db, cmd.OutOrStdout())
	}
	return cmd
}

func newRelayCommand(dir *string) *cobra.Command {
	cmd := &cobra.Command{Use: "relay", Short: "Publish the outbox to Kafka, at least once", Args: cobra.NoArgs}
	brokers := cmd.Flags().StringSlice("brokers", nil, "Kafka brokers, as host:port,...")
	sagaTopic := cmd.Flags().String("saga-topic", "sagas", "topic for saga events")
	auditTopic := cmd.Flags().String("audit-topic", "audit", "topic for audit events")
	idleTimeout := cmd.Flags().Duration("idle", 100*time.Millisecond, "exit when the outbox is empty for this long; 0 disables the timeout")
	crashAfter := cmd.Flags().Int64("crash-after", 0,
		"kill -9 this process after publishing this many batches, before it marks the last batch")
	return withStore(cmd, dir, func(ctx context.Context, db store, _ []string) error {
		if len(*brokers) == 0 {
			return errors.New("--brokers is required")
		}
		client, err := kgo.NewClient(kgo.SeedBrokers(*brokers...), kgo.AllowAutoTopicCreation(),
			kgo.WithLogger(kgo.BasicLogger(cmd.ErrOrStderr(), kgo.LogLevelWarn, nil)))
		if err != nil {
			return err
		}
		defer client.Close()
		crash := newCountdown(*crashAfter, killProcess)
		publish := func(ctx context.Context, records []*kgo.Record) error {
			defer crash()
			return client.ProduceSync(ctx, records...).FirstErr()
		}
		r := relay{store: db, topics: map[stream]string{sagaStream: *sagaTopic, auditStream: *auditTopic}, publish: publish}
		publishedCount, err := r.run(ctx, *idleTimeout)
		fmt.Fprintln(cmd.OutOrStdout(), "Published", publishedCount, "events")
		return err
	})
}

func newParkedCommand(dir *string) *cobra.Command {
	cmd := &cobra.Command{Use: "parked", Short: "List, retry or close the compensations that keep failing"}
	list := withStore(&cobra.Command{Use: "list", Short: "List the parked compensations", Args: cobra.NoArgs}, dir,
		func(ctx context.Context, db store, _ []string) error { return listParked(ctx, db, cmd.OutOrStdout()) })
	newDecisionCommand := func(use, short string, apply func(*saga, actor, string)) *cobra.Command {
		cmd := &cobra.Command{Use: use + " ID", Short: short, Args: cobra.ExactArgs(1)}
		operator := cmd.Flags().Uint64("actor", 0, "your user ID, for the audit event (required)")
		note := cmd.Flags().String("note", "", "note for the audit event")
		return withStore(cmd, dir, func(ctx context.Context, db store, args []string) error {
			if *operator == 0 {
				return errors.New("--actor is required: the audit event records the operator")
			}
			err := applyDecision(ctx, db, args[0], func(s *saga) { apply(s, actor{ID: *operator, RequestID: newID()}, *note) })
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "Recorded; `checkout run` will continue the saga")
			}
			return err
		})
	}
	cmd.AddCommand(list,
		newDecisionCommand("retry", "Retry the compensation of a saga or order now", (*saga).retryNow),
		newDecisionCommand("close", "Mark the step as compensated manually, and continue with the earlier steps", (*saga).closeManually))
	cmd.Args, cmd.RunE = list.Args, list.RunE
	return cmd
}

func newStateCommand(dir *string) *cobra.Command {
	cmd := &cobra.Command{Use: "state", Short: "Print each saga and its events as a line of JSON", Args: cobra.NoArgs}
	return withStore(cmd, dir, func(ctx context.Context, db store, _ []string) error {
		return printState(ctx, db, cmd.OutOrStdout())
	})
}

// withStore opens the store that `checkout run` created for the duration of run.
func withStore(cmd *cobra.Command, dir *string, run func(ctx context.Context, db store, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := os.Stat(filepath.Join(*dir, storeName+".db")); err != nil {
			return fmt.Errorf("%w; pass the same --dir as to `checkout run`", err)
		}
		db, err := openStore(cmd.Context(), *dir, func() {})
		if err != nil {
			return err
		}
		defer db.Close()
		return run(cmd.Context(), db, args)
	}
	return cmd
}

// newCountdown returns a function that calls action on its nth call.
func newCountdown(n int64, action func()) func() {
	var calls atomic.Int64
	return func() {
		if calls.Add(1) == n {
			action()
		}
	}
}

func killProcess() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }
