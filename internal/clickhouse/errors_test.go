package clickhouse

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ClickHouse/ch-go/proto"
)

func TestServerErrorNamesObjectAndRedactsValues(t *testing.T) {
	const unknownCode = 9999
	for _, test := range []struct {
		code              proto.Error
		message, expected string
	}{
		{
			proto.ErrViolatedConstraint,
			"Constraint `a b` for table db.t (b97b42cc) is violated at row 1. Column values: s = 's3cret'",
			"Constraint `a b` for table db.t (b97b42cc) is violated (code 469)",
		},
		{
			proto.ErrCannotParseText,
			"Cannot parse string 's3cret': while executing 'f': while pushing to view db.`v 1`: while pushing to view db.v",
			"CANNOT_PARSE_TEXT: while pushing to view db.`v 1`: while pushing to view db.v (code 6)",
		},
		{proto.ErrCannotParseText, "Cannot parse string ': while pushing to view s3cret' as UInt8", "CANNOT_PARSE_TEXT (code 6)"},
		{proto.ErrBadArguments, "Dictionary (`db.d`) not found: In scope SELECT 's3cret'", "Dictionary (`db.d`) not found (code 36)"},
		{
			proto.ErrMemoryLimitExceeded,
			"Query memory limit exceeded: would use 1 GiB: (while reading column c): (while reading from part s3cret_1_1_0)",
			"Query memory limit exceeded: would use 1 GiB (code 241)",
		},
		{
			proto.ErrFunctionThrowIfValueIsNonZero,
			"no tenant: while executing 'FUNCTION throwIf(s3cret)': while pushing to view db.v (b97b42cc-54a4-46e1-90fc-1106e564cc43)",
			"no tenant: while pushing to view db.v (",
		},
		{unknownCode, "s3cret", "error (code 9999)"},
	} {
		text := fmt.Errorf("inserting: %w", &ServerError{Code: test.code, Message: test.message}).Error()
		if !strings.HasPrefix(text, "inserting: ClickHouse: "+test.expected) || strings.Contains(text, "s3cret") {
			t.Errorf("error text is %q, expected %q", text, test.expected)
		}
	}
}
