package clickhouse

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/chsql"
)

// Row is a row of a small result, with each value as text.
type Row []string

// Int returns column i, which must be an integer.
func (r Row) Int(i int) int64 {
	n, _ := strconv.ParseInt(r[i], 10, 64)
	return n
}

// Uint returns column i, which must be an unsigned integer.
func (r Row) Uint(i int) uint64 {
	n, _ := strconv.ParseUint(r[i], 10, 64)
	return n
}

// QueryRows runs an idempotent query that may scan a table. The result must be small and have no NULL.
func (c *Client) QueryRows(ctx context.Context, sql string) ([]Row, error) {
	var rows []Row
	err := c.Do(ctx, newTextQuery(sql, &rows), QueryOptions{Idempotent: true})
	return rows, err
}

// QueryMetadataRows is QueryRows with the timeout and the concurrency limit of QueryMetadata.
func (c *Client) QueryMetadataRows(ctx context.Context, sql string) ([]Row, error) {
	var rows []Row
	err := c.QueryMetadata(ctx, newTextQuery(sql, &rows))
	return rows, err
}

// QueryMetadataRow is QueryMetadataRows for a query that must return exactly one row.
func (c *Client) QueryMetadataRow(ctx context.Context, sql string) (Row, error) {
	rows, err := c.QueryMetadataRows(ctx, sql)
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, fmt.Errorf("ClickHouse returned %d rows, expected 1", len(rows))
	}
	return rows[0], nil
}

func newTextQuery(sql string, rows *[]Row) ch.Query {
	var result proto.Results
	return ch.Query{
		Body:   "SELECT * APPLY (x -> CAST(x, 'String')) FROM (" + sql + ")",
		Result: result.Auto(),
		OnResult: func(_ context.Context, block proto.Block) error {
			if block.Rows == 0 {
				*rows = nil // This is the header block, which a retry receives again.
			}
			for i := range block.Rows {
				row := make(Row, len(result))
				for j, column := range result {
					row[j] = column.Data.(*proto.ColStr).Row(i)
				}
				*rows = append(*rows, row)
			}
			return nil
		},
	}
}

// Select runs "SELECT * FROM " + from, and decodes each row into a T by the JSON names of its fields.
func (c *Client) Select[T any](ctx context.Context, from string, params ...Param) ([]T, error) {
	var column proto.ColStr
	var lines []string
	query := ch.Query{
		Body:     "SELECT formatRowNoNewline('JSONEachRow', *) AS line FROM " + from,
		Result:   proto.Results{{Name: "line", Data: &column}},
		Settings: NewSettings("output_format_json_quote_64bit_integers", "0", "date_time_output_format", "iso"),
		OnResult: func(_ context.Context, block proto.Block) error {
			for i := range block.Rows {
				lines = append(lines, column.Row(i))
			}
			return nil
		},
	}
	for _, p := range params {
		// The protocol quotes the text once more, and ch.Parameters would not escape it.
		query.Parameters = append(query.Parameters, proto.Parameter{Key: p.name, Value: chsql.String(p.text)})
	}
	if err := c.Do(ctx, query, QueryOptions{}); err != nil {
		return nil, err
	}
	rows := make([]T, len(lines))
	for i, line := range lines {
		if err := json.Unmarshal([]byte(line), &rows[i]); err != nil {
			return nil, fmt.Errorf("decoding a row from ClickHouse: %w", err)
		}
	}
	return rows, nil
}
