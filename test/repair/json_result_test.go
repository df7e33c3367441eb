package repair

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"loader/internal/testkit"
)

// fields maps dotted paths in a JSON result to their expected values.
type fields map[string]any

// jsonResult is a command's JSON result.
type jsonResult struct {
	t     *testing.T
	value any
}

func parseJSONResult(t *testing.T, result testkit.Result, code int) jsonResult {
	t.Helper()
	testkit.AssertEqual(t, "exit code", result.ExitCode, code)
	o := jsonResult{t: t}
	if err := json.Unmarshal([]byte(result.Stdout), &o.value); err != nil {
		t.Fatalf("%v in %q", err, result.Stdout)
	}
	return o
}

func (r *route) runJSON(code int, command string, flags ...string) jsonResult {
	r.t.Helper()
	return parseJSONResult(r.t, r.startCommand(command+" --output json", flags...).Wait(), code)
}

// lookup returns the value at a dotted path of keys and indexes. The element # selects the length of an array.
func (o jsonResult) lookup(path string) any {
	o.t.Helper()
	value := o.value
	for step := range strings.SplitSeq(path, ".") {
		members, _ := value.(map[string]any)
		list, isList := value.([]any)
		index, err := strconv.Atoi(step)
		member, isMember := members[step]
		switch {
		case isMember:
			value = member
		case isList && step == "#":
			value = float64(len(list))
		case err == nil && index < len(list):
			value = list[index]
		default:
			o.t.Fatalf("no %s in %v", path, o.value)
		}
	}
	return value
}

func (o jsonResult) getInt(path string) int {
	o.t.Helper()
	return int(o.lookup(path).(float64))
}

func (o jsonResult) requireFields(expected fields) jsonResult {
	o.t.Helper()
	for path, value := range expected {
		if n, ok := value.(int); ok {
			value = float64(n)
		}
		if got := o.lookup(path); got != value {
			o.t.Errorf("%s is %v, expected %v", path, got, value)
		}
	}
	if o.t.Failed() {
		o.t.FailNow()
	}
	return o
}

// formatRanges formats the ranges of a finding as partition:first-last.
func (o jsonResult) formatRanges(finding string) string {
	o.t.Helper()
	var items []string
	for i := range o.getInt("ranges." + finding + ".#") {
		at := fmt.Sprintf("ranges.%s.%d.", finding, i)
		items = append(items, fmt.Sprintf("%d:%d-%d", o.getInt(at+"partition"), o.getInt(at+"from"), o.getInt(at+"to")-1))
	}
	return strings.Join(items, " ")
}
