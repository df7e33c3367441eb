// Package check validates a file of records against a table, without writing to the table.
package check

import (
	"cmp"
	"context"
	"errors"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/columns"
	"loader/internal/decode"
	"loader/internal/record"
	"loader/internal/sink"
)

const (
	// blockBytes is the size at which a block is sent to the server.
	blockBytes       = 8 << 20
	maxRetainedBytes = 4 * blockBytes
)

var errInterrupted = errors.New("interrupted before the end of the input")

// Options are the route's settings that determine what would be loaded.
type Options struct {
	Table       string
	AtLeastOnce bool
	Decode      decode.Options
}

// Run decodes each record, and has the server insert the rows into temporary copies of the table and its views.
func Run(ctx context.Context, client *clickhouse.Client, options Options, input *Input) (*Report, error) {
	description, err := catalog.DescribeWithShards(ctx, client, options.Table, options.AtLeastOnce, &catalog.ServerRegistry{})
	if err != nil {
		return nil, err
	}
	if input.Schema != nil {
		// Without a registry, a record's leading zero byte is not mistaken for the prefix of a schema id.
		options.Decode.SchemaFile, options.Decode.Schemas = input.Schema, nil
	}
	plan, err := decode.Compile(description.Table, options.Decode)
	if err != nil {
		return nil, err
	}
	c := &checker{
		decoder:        plan.NewDecoder(),
		validator:      sink.New(sink.Config{Client: client, Description: description, Bindings: plan.Bindings()}).Validator,
		report:         newReportBuilder(input.isText),
		maxRecordBytes: options.Decode.MaxRecordSize,
		submitted:      plan.NewBlock(),
	}
	err = c.checkInput(ctx, input)
	if ctx.Err() != nil {
		return nil, errInterrupted
	}
	if err != nil {
		return nil, err
	}
	return c.report.build(), nil
}

// checker decodes one block while the server validates the previous one.
type checker struct {
	decoder        *decode.Decoder
	validator      *sink.Validator
	report         *reportBuilder
	maxRecordBytes int

	// submitted belongs to the goroutine that sends on pending, until its result has been received.
	submitted *columns.Block
	pending   chan validationResult
}

type validationResult struct {
	validation sink.Validation
	err        error
}

func (c *checker) checkInput(ctx context.Context, input *Input) error {
	err := forEachBuffer(ctx, input, c.maxRecordBytes, func(buffer *recordBuffer) error {
		for _, oversized := range buffer.oversized {
			c.report.addOversizedRecord(oversized, c.maxRecordBytes)
		}
		for i := range buffer.records {
			if err := c.checkRecord(ctx, &buffer.records[i]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := c.submitBlock(ctx); err != nil {
		return err
	}
	return c.waitForValidation(ctx)
}

func (c *checker) checkRecord(ctx context.Context, r *record.Record) error {
	// Measuring the block costs as much as decoding a small record.
	const measureInterval, smallRecordBytes = 64, 16 << 10
	result, err := c.decoder.DecodeRecord(ctx, r, nil)
	if err != nil {
		return err
	}
	c.report.addRecord(r, result)
	shouldMeasure := c.report.counters.Records%measureInterval == 0 || len(r.Value) > smallRecordBytes
	if shouldMeasure && c.decoder.Block().Size() > blockBytes {
		return c.submitBlock(ctx)
	}
	return nil
}

// submitBlock starts the validation of the decoded rows, after the previous validation has finished.
func (c *checker) submitBlock(ctx context.Context) error {
	c.decoder.DrainCounts(c.report.fields)
	if err := c.waitForValidation(ctx); err != nil {
		return err
	}
	decoded := c.decoder.Block()
	c.submitted.Reset(maxRetainedBytes)
	c.submitted.Append(decoded, 0, decoded.RowCount())
	decoded.Reset(maxRetainedBytes)
	pending := make(chan validationResult, 1)
	c.pending = pending
	go func() {
		validation, err := c.validator.Validate(ctx, c.submitted, sink.ValidateInsert, nil)
		pending <- validationResult{validation: validation, err: err}
	}()
	return nil
}

// waitForValidation adds the result of the last submitted block, if any, to the report.
func (c *checker) waitForValidation(ctx context.Context) error {
	if c.pending == nil {
		return nil
	}
	result := <-c.pending
	c.pending = nil
	if err := cmp.Or(result.err, ctx.Err()); err != nil {
		return err
	}
	c.report.addValidation(result.validation)
	return nil
}
