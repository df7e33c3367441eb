package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/workload"
)

func newProduceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "produce",
		Short:   "Write generated records to a topic, creating it if it is missing",
		Example: "  devstack produce --brokers 127.0.0.1:9092 --topic audit --count 100000 --poison 0.01",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	brokers := flags.String("brokers", os.Getenv(devstack.EnvBrokers), "host:port of the brokers, separated by commas")
	topic := flags.String("topic", "", "topic (default: the workload's name)")
	workloadName := flags.String("workload", "audit", "name of the workload")
	count := flags.Int("count", 100_000, "number of records")
	poison := flags.Float64("poison", 0, "fraction of poison records, from 0 to 1 (default: the workload's)")
	seed := flags.Uint64("seed", 1, "seed of the generator")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		w, err := workload.FindByName(*workloadName)
		switch {
		case err != nil:
			return err
		case *brokers == "":
			return errors.New("--brokers is required")
		case *count < 0 || *poison < 0 || *poison > 1:
			return errors.New("--count must not be negative, and --poison must be between 0 and 1")
		case flags.Changed("poison"):
			w.PoisonRate = *poison
		}
		admin, err := kadm.NewOptClient(kgo.SeedBrokers(strings.Split(*brokers, ",")...))
		if err != nil {
			return err
		}
		defer admin.Close()
		ctx := cmd.Context()
		topicName := cmp.Or(*topic, w.Name)
		source := workload.NewRecentSource(*seed)
		err = devstack.CreateTopic(ctx, admin, topicName, w.PartitionCount, nil)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		size, err := w.Produce(ctx, strings.Split(*brokers, ","), topicName, source, *count)
		if err != nil {
			return err
		}
		fmt.Printf("Produced %d records (%s, %d of them poison) to topic %s\n",
			*count, humanize.Bytes(uint64(size)), *count-w.CountValidRecords(source, *count), topicName)
		return nil
	}
	return cmd
}
