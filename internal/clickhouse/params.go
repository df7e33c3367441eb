package clickhouse

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"loader/internal/chsql"
)

// Param is the value of a {name:Type} placeholder, in the text format of that type. It is sent
// separately from the query text, so it cannot inject SQL.
type Param struct{ name, text string }

// StringParam returns a String parameter.
func StringParam(name, value string) Param {
	// The server parses the value as a tab-separated field.
	return Param{name, strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`).Replace(value)}
}

// UintParam returns an unsigned integer parameter.
func UintParam(name string, value uint64) Param { return Param{name, strconv.FormatUint(value, 10)} }

// TimeParam returns a DateTime64(3, 'UTC') parameter.
func TimeParam(name string, value time.Time) Param {
	return Param{name, value.UTC().Format("2006-01-02 15:04:05.000")}
}

// ArrayParam returns a parameter that is an array of strings, UUIDs or integers.
func ArrayParam[T string | uint64](name string, values []T) Param {
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = fmt.Sprint(value)
		if text, isString := any(value).(string); isString {
			items[i] = chsql.String(text)
		}
	}
	return Param{name, "[" + strings.Join(items, ",") + "]"}
}

// Name returns the name of the placeholder.
func (p Param) Name() string { return p.name }
