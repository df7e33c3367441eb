package pipeline

import (
	"context"

	"loader/internal/dlq"
	"loader/internal/offset"
	"loader/internal/record"
	"loader/internal/sink"
	"loader/internal/stream"
)

// rejections is the records that the server rejects.
type rejections = map[offset.Position]sink.Rejection

// failureWriter turns the failed records of one session into dead letters.
type failureWriter struct {
	binding     *Binding
	records     *RecordReader
	reread      OpenFunc
	deadLetters DeadLetterSink
}

// writeBatch returns once each failed record of a batch has its dead letter. stored is the rows that
// the table contained when the session began.
func (w failureWriter) writeBatch(ctx context.Context, batch *stream.Batch, rejected rejections, stored offset.RowSet) error {
	if len(batch.Failures)+len(rejected) == 0 {
		return nil
	}
	// A record that was produced after an ALTER must not be rejected by the plan from before it.
	if _, err := w.binding.Sink.Monitor.FetchTableState(ctx, false); err != nil {
		return err
	}
	messages := make([]*dlq.Message, len(batch.Failures))
	template := w.newTemplate()
	for i, failure := range batch.Failures {
		message := template
		message.Record, message.Stage = failure.Record, dlq.StageDecode
		message.Column, message.Reason, message.Error = failure.Err.Column, failure.Err.Reason, failure.Err.Error()
		messages[i] = &message
	}
	if err := w.deadLetters.Write(ctx, messages); err != nil || len(rejected) == 0 {
		return err
	}
	return w.writeRejected(ctx, w.reread(batch.Ranges), rejected, func(at offset.Position) string {
		if stored.Has(at, 0) {
			return dlq.StagePartial
		}
		return dlq.StageInsert
	})
}

// writeRejected reads the rejected records from source, because a batch keeps only their rows.
func (w failureWriter) writeRejected(
	ctx context.Context, source record.Source, rejected rejections, findStage func(offset.Position) string,
) error {
	var pending []*dlq.Message
	pendingBytes, template := 0, w.newTemplate()
	err := w.records.forEachRecord(ctx, source, func(rec *record.Record) error {
		rejection, isRejected := rejected[rec.Position]
		if !isRejected {
			return nil
		}
		message := template
		message.Record, message.Stage = rec.Clone(), findStage(rec.Position)
		message.Column, message.Reason, message.Error = rejection.Column, rejection.Reason, rejection.Message()
		pending = append(pending, &message)
		pendingBytes += rec.Size() + stream.FailureOverheadBytes
		if pendingBytes <= w.records.budget.FetchBytes() {
			return nil
		}
		messages := pending
		pending, pendingBytes = nil, 0
		return w.deadLetters.Write(ctx, messages)
	})
	if err != nil {
		return err
	}
	return w.deadLetters.Write(ctx, pending)
}

func (w failureWriter) newTemplate() dlq.Message {
	return dlq.Message{TopicID: w.binding.Sink.TopicID.String(), Table: w.binding.TableName()}
}
