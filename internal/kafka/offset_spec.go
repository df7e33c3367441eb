package kafka

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// OffsetSpec is the value of --from or --to. The zero value is unset.
type OffsetSpec struct {
	text     string
	isLatest bool
	time     time.Time
	group    string
	offsets  map[int32]int64
}

// Group returns the name in group:NAME, or else "".
func (s *OffsetSpec) Group() string { return s.group }

// Set implements flag.Value.
func (s *OffsetSpec) Set(text string) (err error) {
	text = strings.TrimSpace(text)
	*s = OffsetSpec{text: text}
	lower := strings.ToLower(text)
	prefix, suffix, hasColon := strings.Cut(text, ":")
	_, numberErr := strconv.Atoi(strings.TrimSpace(prefix))
	switch {
	case lower == "earliest":
	case lower == "latest":
		s.isLatest = true
	case strings.EqualFold(prefix, "group") && suffix != "":
		s.group = suffix
	case hasColon && numberErr == nil:
		s.offsets, err = parseOffsets(text)
	default:
		s.time, err = ParseTime(text, time.Now())
		if err != nil {
			err = fmt.Errorf("%w, or else earliest, latest, PARTITION:OFFSET,... or group:NAME", err)
		}
	}
	return err
}

func (s *OffsetSpec) String() string { return s.text }

// Type names the value in help.
func (s *OffsetSpec) Type() string { return "POS" }

// IsSet reports whether the spec has a value.
func (s *OffsetSpec) IsSet() bool { return s.text != "" }

func parseOffsets(text string) (map[int32]int64, error) {
	offsets := map[int32]int64{}
	for item := range strings.SplitSeq(text, ",") {
		partitionText, offsetText, _ := strings.Cut(item, ":")
		partition, partitionErr := strconv.ParseUint(strings.TrimSpace(partitionText), 10, 31)
		offset, offsetErr := strconv.ParseUint(strings.TrimSpace(offsetText), 10, 63)
		_, isDuplicate := offsets[int32(partition)]
		if partitionErr != nil || offsetErr != nil || isDuplicate {
			return nil, fmt.Errorf("%q: expected PARTITION:OFFSET, once for each partition", item)
		}
		offsets[int32(partition)] = int64(offset)
	}
	return offsets, nil
}

// ParseTime parses a flag's value: an age, a date, a time, or epoch milliseconds. A time without a zone
// is in UTC.
func ParseTime(text string, now time.Time) (time.Time, error) {
	const epochMillisDigits = 13 // A shorter number could be an offset, or seconds.
	text = strings.ToUpper(strings.TrimSpace(text))
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "D"), 10, 15); err == nil && strings.HasSuffix(text, "D") {
		return now.Add(-time.Duration(days) * 24 * time.Hour), nil
	}
	if age, err := time.ParseDuration(strings.ToLower(text)); err == nil && age > 0 {
		return now.Add(-age), nil
	}
	if millis, err := strconv.ParseUint(text, 10, 63); err == nil && len(text) == epochMillisDigits {
		return time.UnixMilli(int64(millis)), nil
	}
	for _, clockLayout := range []string{"", "T15:04:05", "T15:04"} {
		for _, zoneLayout := range []string{"", "Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(time.DateOnly+clockLayout+zoneLayout, strings.Replace(text, " ", "T", 1)); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, errors.New("expected a time such as 2025-03-01T12:00:00Z, a date, epoch milliseconds, or an age such as 24h or 30d")
}
