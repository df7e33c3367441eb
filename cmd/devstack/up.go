package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"loader/internal/devstack"
)

func newUpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start the servers, print their addresses as shell exports, and wait for a signal",
		Args:  cobra.NoArgs,
	}
	return withStack(cmd, func(ctx context.Context, stack *devstack.Stack, _ []string) error {
		variables := append(stack.Environ(),
			"LOADER_CLICKHOUSE="+stack.ClickHouse.Client().URL(), "LOADER_BROKERS="+stack.Kafka.Addr())
		for _, v := range variables {
			fmt.Println("export", v)
		}
		fmt.Printf("# Query with: curl 'http://%s/?database=%s' -d 'SHOW TABLES'\n", stack.ClickHouse.HTTPAddr(), devstack.Database)
		fmt.Println("# Ctrl-C stops the servers and removes their data.")
		<-ctx.Done()
		return nil
	})
}

// withStack adds the --kafka flag to cmd, and keeps the servers running for the duration of run.
func withStack(cmd *cobra.Command, run func(ctx context.Context, stack *devstack.Stack, args []string) error) *cobra.Command {
	kind := cmd.Flags().String("kafka", string(devstack.FakeKafka), "the broker: fake, or apache (needs Java and Maven)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		stack, err := devstack.Start(cmd.Context(), self, devstack.KafkaKind(*kind))
		if err != nil {
			return err
		}
		defer stack.Close()
		return run(cmd.Context(), stack, args)
	}
	return cmd
}
