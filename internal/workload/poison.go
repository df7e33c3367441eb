package workload

import (
	"bytes"
	"slices"
)

// IsPoison reports whether the record at index is corrupted.
func (w Workload) IsPoison(source Source, index int) bool {
	r := newRandom(source, poisonStream, index)
	return r.uniformFloat() < w.PoisonRate && w.Schema == ""
}

// CountValidRecords returns the number of records among the first count that are not poison records.
func (w Workload) CountValidRecords(source Source, count int) int {
	validCount := 0
	for index := range count {
		if !w.IsPoison(source, index) {
			validCount++
		}
	}
	return validCount
}

// corruptRecord damages a record in a way that every JSON loader must reject, so that all
// implementations in a benchmark store the same rows.
func corruptRecord(record []byte, source Source, index int) []byte {
	r := newRandom(source, poisonStream, index)
	r.uniformFloat() // skips the value that IsPoison consumed
	switch r.uniformInt(4) {
	case 0:
		return record[:len(record)/4+r.uniformInt(len(record)/2)]
	case 1:
		return []byte("upstream connect error or disconnect/reset before headers")
	case 2:
		return replaceValue(record, `"tenant_id":`, `"acme"`)
	default:
		return replaceValue(record, `"event_time":`, `"not a time"`)
	}
}

// replaceValue replaces the value of key. Every record has the key, and the value contains no comma or brace.
func replaceValue(record []byte, key, value string) []byte {
	start := bytes.Index(record, []byte(key)) + len(key)
	end := start + bytes.IndexAny(record[start:], ",}")
	return slices.Concat(record[:start], []byte(value), record[end:])
}
