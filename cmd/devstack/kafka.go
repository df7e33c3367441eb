package main

import (
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kfake"

	"loader/internal/devstack"
)

func newKafkaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "kafka",
		Short:  "Run kfake; the stack starts this as a child, so that its CPU time is measured separately",
		Hidden: true,
		Args:   cobra.NoArgs,
	}
	port := cmd.Flags().Int("port", 9092, "loopback port")
	data := cmd.Flags().String("data", "", "directory that keeps the data across restarts (default: memory)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options := append(devstack.FakeKafkaOptions(), kfake.Ports(*port))
		if *data != "" {
			options = append(options, kfake.DataDir(*data), kfake.SyncWrites())
		}
		cluster, err := kfake.NewCluster(options...)
		if err != nil {
			return err
		}
		defer cluster.Close()
		<-cmd.Context().Done()
		return nil
	}
	return cmd
}
