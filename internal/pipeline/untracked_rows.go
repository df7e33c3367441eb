package pipeline

import (
	"context"
	"fmt"

	"loader/internal/kafka"
)

// These checks guard the first load of a table in which another program may have stored the same
// records, without their positions.

// CheckNoUntrackedRows refuses to load a whole topic into a table whose rows may have come from it.
func CheckNoUntrackedRows(ctx context.Context, b *Binding) error {
	found, err := b.Sink.Reader.HasRowsWithoutPositions(ctx)
	if found {
		return NewFatalError("%s contains rows without Kafka positions, which may have come from topic %q; "+
			"set the start with --from (earliest, latest, a time, or group:NAME)", b.TableName(), b.Topic.Name)
	}
	return err
}

// CheckPreviousGroupStopped fails while the group that --from names may still be loading the table. It
// must be called before that group's offsets are read.
func CheckPreviousGroupStopped(ctx context.Context, client *kafka.Client, b *Binding, from kafka.OffsetSpec) error {
	if from.Group() == "" {
		return nil
	}
	description, err := client.DescribeGroup(ctx, from.Group(), b.Topic.Name)
	if err != nil || !description.Live {
		return err
	}
	found, err := b.Sink.Reader.HasRowsWithoutPositions(ctx)
	if found {
		return fmt.Errorf("group %q still reads the topic, and %s has rows from another loader, so records would load twice; "+
			"stop that group, or give its offsets to --from", from.Group(), b.TableName())
	}
	return err
}
