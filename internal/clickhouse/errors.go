package clickhouse

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/chsql"
)

var (
	// ErrConnection reports a connection that could not be opened, broke or timed out.
	ErrConnection = errors.New("cannot reach ClickHouse")
	// ErrNoResponse reports a query that was sent, and was then canceled or timed out. It wraps ErrConnection.
	ErrNoResponse = fmt.Errorf("%w: no response", ErrConnection)
)

// ServerError is an error that ClickHouse reported.
type ServerError struct {
	Code proto.Error
	// Message may quote row values, so it may go into dead letters and terminal output, but never into logs.
	Message string
}

var (
	// contextSuffixPattern matches the start of the context that the server appends to a message. The
	// context can name a row's value or partition.
	contextSuffixPattern = regexp.MustCompile(`: \(?[Ww]hile `)
	// objectNamePattern matches the message prefixes that name the failing object before any value.
	objectNamePattern = regexp.MustCompile(`^(Constraint ` + chsql.NamePattern + ` for table ` + chsql.NamePattern + ` (\S+ )?is violated` +
		`|Dictionary \(` + chsql.NamePattern + `\) not found)`)
	// viewChainPattern matches the list of views at the end of the message of a failed insert.
	viewChainPattern = regexp.MustCompile(`(: while pushing to view ` + chsql.NamePattern + `( \([0-9a-f-]{36}\))?)+\.?$`)
)

// Error redacts every part of the message that may quote a row.
func (e *ServerError) Error() string {
	const format = "ClickHouse: %s%s (code %d)"
	viewChain := viewChainPattern.FindString(e.Message)
	if isSafeToLog(e.Code) {
		return fmt.Sprintf(format, contextSuffixPattern.Split(e.Message, 2)[0], viewChain, e.Code)
	}
	codeName := "error"
	if e.Code.IsAError() {
		codeName = e.Code.String()
	}
	summary := cmp.Or(objectNamePattern.FindString(e.Message), codeName)
	return fmt.Sprintf(format, summary, viewChain, e.Code) + "; the full text, which may quote records, is in system.query_log"
}

// Detail returns Message without the trailing query plan. It may quote a row.
func (e *ServerError) Detail() string {
	text, _, _ := strings.Cut(e.Message, ": while executing")
	return text
}

// translateError converts an error of ch-go to a *ServerError or an ErrConnection.
func translateError(err error) error {
	exception, ok := ch.AsException(err)
	if !ok {
		return fmt.Errorf("%w: %w", ErrConnection, err)
	}
	text, _, _ := strings.Cut(strings.TrimPrefix(exception.Message, exception.Name+": "), ". Stack trace:")
	return &ServerError{Code: exception.Code, Message: strings.Join(strings.Fields(text), " ")}
}

// ErrorCode returns the server's code for err, or 0 if the server did not report err.
func ErrorCode(err error) proto.Error {
	if e, ok := errors.AsType[*ServerError](err); ok {
		return e.Code
	}
	if exception, ok := ch.AsException(err); ok {
		return exception.Code
	}
	return 0
}
