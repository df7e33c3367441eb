package devstack

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
)

// Client runs SQL over the native protocol. It dials for each statement, so it
// is safe for concurrent use and remains valid after a server restart.
type Client struct {
	url url.URL
}

// NewClient parses clickhouse://[user[:password]@]host:port/database[?secure=true].
func NewClient(rawURL string) (Client, error) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Scheme != "clickhouse" || u.Host == "" {
		return Client{}, fmt.Errorf("%q is not of the form clickhouse://host:port/database", rawURL)
	}
	return Client{url: *u}, nil
}

// URL returns the address in the form of the --clickhouse flag.
func (c Client) URL() string { return c.url.String() }

// Addr returns the host and port of the first server.
func (c Client) Addr() string {
	addr, _, _ := strings.Cut(c.url.Host, ",")
	return addr
}

// WithDatabase returns a client for another database.
func (c Client) WithDatabase(database string) Client {
	c.url.Path = "/" + database
	return c
}

// WithAddress returns a client that connects to another host and port.
func (c Client) WithAddress(addr string) Client {
	c.url.Host = addr
	return c
}

// WithUser returns a client for another user.
func (c Client) WithUser(user, password string) Client {
	c.url.User = url.UserPassword(user, password)
	return c
}

// Exec runs one statement that returns no rows.
func (c Client) Exec(ctx context.Context, sql string) error {
	// With this setting, an ON CLUSTER statement returns no rows either.
	settings := []ch.Setting{{Key: "distributed_ddl_output_mode", Value: "none"}}
	return c.runQuery(ctx, ch.Query{Body: sql, Settings: settings})
}

var selectStatement = regexp.MustCompile(`(?i)^\s*(SELECT|WITH|\()`)

// QueryRows returns the result of a query as the server's text for each value, with
// NULL as \N. Statements other than SELECT must return only String columns.
func (c Client) QueryRows(ctx context.Context, sql string) ([][]string, error) {
	if selectStatement.MatchString(sql) {
		sql = `SELECT * APPLY (v -> CAST(if(isNull(v), '\\N', ifNull(toString(v), '')) AS String)) FROM (` + sql + "\n)"
	}
	var (
		rows    [][]string
		results proto.Results
	)
	err := c.runQuery(ctx, ch.Query{
		Body:   sql,
		Result: results.Auto(),
		OnResult: func(_ context.Context, block proto.Block) error {
			for i := range block.Rows {
				row := make([]string, len(results))
				for j, result := range results {
					text, ok := result.Data.(proto.ColumnOf[string])
					if !ok {
						return fmt.Errorf("column %s is %s, not String", result.Name, result.Data.Type())
					}
					row[j] = text.Row(i)
				}
				rows = append(rows, row)
			}
			return nil
		},
	})
	return rows, err
}

// QueryInt returns the result of a query that yields one integer.
func (c Client) QueryInt(ctx context.Context, sql string) (int64, error) {
	rows, err := c.QueryRows(ctx, sql)
	if err != nil {
		return 0, err
	}
	if len(rows) != 1 || len(rows[0]) != 1 {
		return 0, fmt.Errorf("expected one value, got %q", rows)
	}
	return strconv.ParseInt(rows[0][0], 10, 64)
}

func (c Client) runQuery(ctx context.Context, q ch.Query) error {
	password, _ := c.url.User.Password()
	options := ch.Options{
		Address:  c.Addr(),
		Database: strings.TrimPrefix(c.url.Path, "/"),
		User:     c.url.User.Username(),
		Password: password,
		Settings: []ch.Setting{{Key: "async_insert", Value: "0"}},
	}
	if c.url.Query().Get("secure") == "true" {
		options.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	conn, err := ch.Dial(ctx, options)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Do(ctx, q)
}
