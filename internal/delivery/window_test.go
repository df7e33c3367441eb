package delivery_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"loader/internal/delivery"
	"loader/internal/offset"
)

var (
	partition0  = offset.TopicPartition{Topic: "events", Partition: 0}
	partition1  = offset.TopicPartition{Topic: "events", Partition: 1}
	errInjected = errors.New("injected fault")
)

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// eventLog records the calls that the window makes. As a delivery.Group, it records the commits of partition0.
type eventLog struct{ events []string }

func (l *eventLog) addf(format string, args ...any) {
	l.events = append(l.events, fmt.Sprintf(format, args...))
}

func (l *eventLog) Commit(_ context.Context, commits delivery.Commits) error {
	event := fmt.Sprintf("commit offset %d", commits[partition0].Offset)
	for _, intent := range commits[partition0].Intents {
		event += fmt.Sprintf(", intent [%d,%d)", intent.From, intent.To)
	}
	l.addf("%s", event)
	return nil
}

// emptyTable implements the methods of delivery.Table that are called if no insert is in doubt.
type emptyTable struct{ delivery.Table }

func (emptyTable) FetchTableState(context.Context, bool) (delivery.TableState, error) {
	return delivery.TableState{Now: time.Unix(1_800_000_000, 0)}, nil
}

func (emptyTable) QueryStoredRows(context.Context, []delivery.StoredRowsQuery) (delivery.StoredRows, error) {
	return delivery.StoredRows{}, nil
}

// scriptedBatch is ten offsets of partition0. Its insert ends when the window waits for it.
type scriptedBatch struct {
	isEmpty, hasDeadLetters  bool
	deadLetterErr, insertErr error

	log   *eventLog
	from  int64
	ended chan struct{}
}

func (b *scriptedBatch) String() string { return fmt.Sprintf("[%d,%d)", b.from, b.from+10) }
func (b *scriptedBatch) Ranges() offset.Ranges {
	return offset.Ranges{partition0.Span(b.from, b.from+10)}
}
func (b *scriptedBatch) HasRows() bool     { return !b.isEmpty }
func (b *scriptedBatch) Complete()         { b.log.addf("complete %v", b) }
func (b *scriptedBatch) Abandon(err error) { b.log.addf("abandon %v: %v", b, err) }

func (b *scriptedBatch) WriteDeadLetters(context.Context) error {
	if b.hasDeadLetters {
		b.log.addf("write dead letters %v", b)
	}
	return b.deadLetterErr
}

func (b *scriptedBatch) StartInsert(context.Context, delivery.Attempt) <-chan struct{} {
	b.log.addf("start insert %v", b)
	b.ended = make(chan struct{})
	return b.ended
}

func (b *scriptedBatch) WaitForInsert() error {
	if !isClosed(b.ended) {
		b.log.addf("end insert %v", b)
		close(b.ended)
	}
	return b.insertErr
}

// scriptedFeed has each batch ready at once, and then returns endErr.
type scriptedFeed struct {
	batches []*scriptedBatch
	endErr  error
}

func (f *scriptedFeed) Next(context.Context, <-chan struct{}) (delivery.Batch, error) {
	if len(f.batches) == 0 {
		return nil, f.endErr
	}
	batch := f.batches[0]
	f.batches = f.batches[1:]
	return batch, nil
}

type windowScenario struct {
	maxInflight    int
	atLeastOnce    bool
	batches        []*scriptedBatch
	feedErr        error
	expectedErr    error
	expectedEvents []string
}

func (s windowScenario) run(t *testing.T) {
	t.Helper()
	log := &eventLog{}
	config := delivery.Config{
		Group: log, Table: emptyTable{}, AtLeastOnce: s.atLeastOnce, Timeouts: &delivery.Timeouts{}, Random: func() uint64 { return 0 },
	}
	committer, err := delivery.Resume(t.Context(), config, []delivery.Start{{Range: partition0.Span(0, 100)}})
	if err != nil {
		t.Fatal(err)
	}
	log.events = nil
	for i, batch := range s.batches {
		batch.log, batch.from = log, int64(10*i)
	}
	feed := &scriptedFeed{batches: s.batches, endErr: cmp.Or(s.feedErr, delivery.ErrEndOfFeed)}
	err = committer.Deliver(t.Context(), feed, s.maxInflight)
	if !errors.Is(err, s.expectedErr) {
		t.Errorf("Deliver returned %v, expected %v", err, s.expectedErr)
	}
	if !slices.Equal(log.events, s.expectedEvents) {
		t.Errorf("events:\n%s\n\nexpected:\n%s", strings.Join(log.events, "\n"), strings.Join(s.expectedEvents, "\n"))
	}
}

func TestOffsetsAreCommittedWithTheNextIntent(t *testing.T) {
	windowScenario{
		maxInflight: 1,
		batches:     []*scriptedBatch{{hasDeadLetters: true}, {}},
		expectedEvents: []string{
			"write dead letters [0,10)",
			"commit offset 0, intent [0,10)",
			"start insert [0,10)",
			"end insert [0,10)",
			"complete [0,10)",
			"commit offset 10, intent [10,20)",
			"start insert [10,20)",
			"end insert [10,20)",
			"complete [10,20)",
			"commit offset 20",
		},
	}.run(t)
}

func TestFailureOfOldestInsertAbandonsLaterInsertsAfterTheyEnd(t *testing.T) {
	windowScenario{
		maxInflight: 2,
		batches:     []*scriptedBatch{{insertErr: errInjected}, {}, {}},
		expectedErr: errInjected,
		expectedEvents: []string{
			"commit offset 0, intent [0,10)",
			"start insert [0,10)",
			"commit offset 0, intent [0,10), intent [10,20)",
			"start insert [10,20)",
			"end insert [0,10)",
			"abandon [0,10): injected fault",
			"end insert [10,20)",
			"abandon [10,20): <nil>",
		},
	}.run(t)
}

func TestFeedErrorCompletesBatchesInFlight(t *testing.T) {
	windowScenario{
		maxInflight: 3,
		batches:     []*scriptedBatch{{}, {}},
		feedErr:     errInjected,
		expectedErr: errInjected,
		expectedEvents: []string{
			"commit offset 0, intent [0,10)",
			"start insert [0,10)",
			"commit offset 0, intent [0,10), intent [10,20)",
			"start insert [10,20)",
			"end insert [0,10)",
			"complete [0,10)",
			"commit offset 10, intent [10,20)",
			"end insert [10,20)",
			"complete [10,20)",
			"commit offset 20",
		},
	}.run(t)
}

func TestBatchWithoutRowsHasNoIntentAndCompletesInOrder(t *testing.T) {
	windowScenario{
		maxInflight: 2,
		batches:     []*scriptedBatch{{}, {isEmpty: true, hasDeadLetters: true}},
		expectedEvents: []string{
			"commit offset 0, intent [0,10)",
			"start insert [0,10)",
			"write dead letters [10,20)",
			"end insert [0,10)",
			"complete [0,10)",
			"commit offset 10",
			"complete [10,20)",
			"commit offset 20",
		},
	}.run(t)
}

func TestDeadLetterFailureCommitsOnlyCompletedBatches(t *testing.T) {
	windowScenario{
		maxInflight: 1,
		batches:     []*scriptedBatch{{}, {hasDeadLetters: true, deadLetterErr: errInjected}},
		expectedErr: errInjected,
		expectedEvents: []string{
			"commit offset 0, intent [0,10)",
			"start insert [0,10)",
			"end insert [0,10)",
			"complete [0,10)",
			"write dead letters [10,20)",
			"commit offset 10",
		},
	}.run(t)
}

func TestAtLeastOnceCommitsNoIntent(t *testing.T) {
	windowScenario{
		maxInflight:    1,
		atLeastOnce:    true,
		batches:        []*scriptedBatch{{}},
		expectedEvents: []string{"start insert [0,10)", "end insert [0,10)", "complete [0,10)", "commit offset 10"},
	}.run(t)
}
