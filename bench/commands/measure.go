package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"loader/bench/harness"
	"loader/internal/devstack"
)

// benchmark measures the commands on one topic.
type benchmark struct {
	options  *options
	binaries harness.BinaryDirectory
	topic    *harness.Topic
	server   *devstack.ClickHouse
	// stageName names the current database, group and dead-letter topic, so that stages share no state.
	stageName string
	timings   []timing
}

// stage is a sequence of commands that loads a prefix of the topic.
type stage struct {
	counts  harness.Counts
	measure func(context.Context, harness.Counts) error
}

func (b *benchmark) runStages(ctx context.Context) error {
	eventCount := b.topic.Counts.Records * b.topic.Workload.Weight
	stages := []stage{
		{b.topic.Counts, b.measureRun},
		{b.topic.Counts, b.measureBackfillAndVerify},
		{b.topic.CountPrefix(min(eventCount, b.options.sampleEventCount)), b.measureCheckAndReplay},
	}
	for i, s := range stages {
		b.stageName = fmt.Sprintf("stage_%d", i)
		if err := b.runStage(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (b *benchmark) stageClient() devstack.Client { return b.server.Client().WithDatabase(b.stageName) }

// runStage runs s in a new database, and checks the row count of the table afterward.
func (b *benchmark) runStage(ctx context.Context, s stage) error {
	ctx, cancel := context.WithTimeout(ctx, b.options.topics.Timeout)
	defer cancel()
	if err := b.server.Client().Exec(ctx, "CREATE DATABASE "+b.stageName+" ENGINE = Atomic"); err != nil {
		return err
	}
	if err := harness.CreateTables(ctx, b.binaries, b.stageClient(), b.topic.Workload); err != nil {
		return err
	}
	if err := harness.StopMerges(ctx, b.stageClient()); err != nil {
		return err
	}
	if err := s.measure(ctx, s.counts); err != nil {
		return err
	}
	rowCount, err := b.stageClient().QueryInt(ctx, "SELECT count() FROM "+b.topic.Workload.Table)
	if err != nil {
		return err
	}
	if rowCount != int64(s.counts.Rows) {
		return fmt.Errorf("after %s the table has %d rows, expected %d", b.timings[len(b.timings)-1].name, rowCount, s.counts.Rows)
	}
	return b.server.Client().Exec(ctx, "DROP DATABASE "+b.stageName+" SYNC")
}

func (b *benchmark) buildArgs(command ...string) []string {
	stageFlags := []string{"--dlq-topic", b.stageName + ".dlq", "--memory-limit", b.options.memoryLimit}
	return slices.Concat(command, b.topic.RouteFlags(b.stageClient(), b.stageName), stageFlags)
}

// recordTiming calls run and appends its measurement to b.timings.
func (b *benchmark) recordTiming(name string, recordCount int, run func() (devstack.Measurement, error)) error {
	serverBefore, err := devstack.ReadUsage(b.server.PID())
	if err != nil {
		return err
	}
	measurement, err := run()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	serverAfter, err := devstack.ReadUsage(b.server.PID())
	if err != nil {
		return err
	}
	b.timings = append(b.timings, timing{name: name, recordCount: recordCount, measurement: measurement})
	fmt.Fprintf(os.Stderr, "%s, %d records: %s took %.2f s, with %.2f s of CPU in the loader and %.2f s in the server\n", b.topic.Name,
		recordCount, name, measurement.Elapsed.Seconds(), measurement.CPU.Seconds(), (serverAfter.CPU - serverBefore.CPU).Seconds())
	return nil
}

func (b *benchmark) measureCommand(ctx context.Context, name string, recordCount int, expected expectedCounts, command ...string) error {
	expected["records"] = recordCount
	return b.recordTiming(name, recordCount, func() (devstack.Measurement, error) {
		return runCommand(ctx, b.binaries.Loader(), b.buildArgs(command...), expected)
	})
}

func (b *benchmark) measureRun(ctx context.Context, counts harness.Counts) error {
	target, err := devstack.NewCommitTarget(ctx, b.topic.Admin, b.stageName, b.topic.Name)
	if err != nil {
		return err
	}
	return b.recordTiming("`run`", counts.Records, func() (devstack.Measurement, error) {
		return target.RunConsumer(ctx, b.binaries.Loader(), b.buildArgs("run")...)
	})
}

func (b *benchmark) measureBackfillAndVerify(ctx context.Context, counts harness.Counts) error {
	poisonCount := counts.Records - counts.Rows
	expected := expectedCounts{"rows": counts.Rows, "dead_lettered": poisonCount}
	if err := b.measureCommand(ctx, "`backfill`", counts.Records, expected, "backfill"); err != nil {
		return err
	}
	expected = expectedCounts{"rows": 0, "already_loaded": counts.Rows}
	if err := b.measureCommand(ctx, "`backfill` again", counts.Records, expected, "backfill"); err != nil {
		return err
	}
	expected = expectedCounts{"matching": counts.Rows, "dead_lettered": poisonCount}
	return b.measureCommand(ctx, "`verify`", counts.Records, expected, "verify")
}

func (b *benchmark) measureCheckAndReplay(ctx context.Context, counts harness.Counts) error {
	if err := b.measureCheck(ctx, counts); err != nil {
		return err
	}
	partitionCount := b.topic.Workload.PartitionCount
	endOffsets := make([]string, partitionCount)
	for i := range endOffsets { // The producer assigns records to partitions round-robin.
		endOffsets[i] = fmt.Sprintf("%d:%d", i, (counts.Records+partitionCount-1-i)/partitionCount)
	}
	args := b.buildArgs("backfill", "--to", strings.Join(endOffsets, ","), "--max-record-size", "1B", "--max-dead-streak", "0")
	if _, err := runCommand(ctx, b.binaries.Loader(), args, expectedCounts{"dead_lettered": counts.Records}); err != nil {
		return fmt.Errorf("create dead letters: %w", err)
	}
	expected := expectedCounts{"rows": counts.Rows, "dead_lettered": counts.Records - counts.Rows}
	return b.measureCommand(ctx, "`dlq replay`", counts.Records, expected, "dlq", "replay")
}

func (b *benchmark) measureCheck(ctx context.Context, counts harness.Counts) error {
	file, err := os.CreateTemp("", "commands-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(file.Name())
	writeErr := writeValidRecords(file, b.topic, counts.Records)
	if err := cmp.Or(writeErr, file.Close()); err != nil {
		return err
	}
	return b.measureCommand(ctx, "`check`", counts.Rows, expectedCounts{"rows": counts.Rows}, "check", file.Name())
}

// writeValidRecords writes the first recordCount records in the input format of "loader check". It skips
// poison records, because a JSON file does not mark the end of a malformed record.
func writeValidRecords(output io.Writer, topic *harness.Topic, recordCount int) error {
	w := topic.Workload
	writer := bufio.NewWriter(output)
	var value, lengthPrefix []byte
	for index := range recordCount {
		if w.IsPoison(topic.Source, index) {
			continue
		}
		value = w.AppendRecord(value[:0], topic.Source, index)
		if w.Schema == "" {
			value = append(value, '\n')
		} else {
			lengthPrefix = binary.BigEndian.AppendUint32(lengthPrefix[:0], uint32(len(value)))
		}
		// Flush reports any write error.
		_, _ = writer.Write(lengthPrefix)
		_, _ = writer.Write(value)
	}
	return writer.Flush()
}
