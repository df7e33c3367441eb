package record

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// abortTracker identifies the batches of one response that belong to aborted transactions.
type abortTracker struct {
	// pending is the transactions that have not begun yet, sorted by first offset.
	pending []abortedTransaction
	// openProducers is the ids of the producers whose current transaction is aborted.
	openProducers map[int64]bool
}

func newAbortTracker(transactions []abortedTransaction) abortTracker {
	if len(transactions) == 0 {
		return abortTracker{}
	}
	slices.SortFunc(transactions, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return abortTracker{pending: transactions, openProducers: map[int64]bool{}}
}

// isAborted must be called for every batch, in order.
func (t *abortTracker) isAborted(b recordBatch) bool {
	for len(t.pending) > 0 && t.pending[0].FirstOffset <= b.lastOffset() {
		t.openProducers[t.pending[0].ProducerID] = true
		t.pending = t.pending[1:]
	}
	if b.hasAttribute(control) {
		if isAbortMarker(b) {
			delete(t.openProducers, b.producerID())
		}
		return false
	}
	return b.hasAttribute(transactional) && t.openProducers[b.producerID()]
}

// isAbortMarker reads the key of a control batch's record, which is a version and a type of 16 bits each.
func isAbortMarker(b recordBatch) bool {
	const abortType = 0
	var marker Record
	end := marker.read(b.records(), 0)
	return end >= 0 && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == abortType
}
