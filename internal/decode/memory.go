package decode

import "strconv"

// largeRecordBytes is the size above which Decoder.OnLargeRecord is called.
const largeRecordBytes = 1 << 20

// memoryAccount limits the memory that one record's rows and trees occupy. A short record can need a
// lot: each {} in an array may become a wide tuple of zeros.
type memoryAccount struct {
	// usedBytes may be an overestimate. Text, which the record's own size bounds, is added without a
	// check, and is checked by the next reserve.
	usedBytes int
	// uncheckedBytes is the highest usedBytes that needs neither the callback nor an error.
	uncheckedBytes int
	maxBytes       int
	isLarge        bool
	onLargeRecord  func()
}

func (m *memoryAccount) reset() {
	m.usedBytes, m.uncheckedBytes, m.isLarge = 0, min(largeRecordBytes, m.maxBytes), false
}

// reserve adds size to the record's memory, and reports whether the total is within the limit.
func (m *memoryAccount) reserve(size int) bool {
	m.usedBytes += size
	return m.usedBytes <= m.uncheckedBytes || m.checkLimits()
}

// checkLimits is the slow path of reserve, which must stay small enough to be inlined.
//
//go:noinline
func (m *memoryAccount) checkLimits() bool {
	if m.usedBytes > largeRecordBytes && !m.isLarge {
		m.isLarge, m.uncheckedBytes = true, m.maxBytes
		m.onLargeRecord()
	}
	return m.usedBytes <= m.maxBytes
}

// reserveForTree is a tree.ReserveFunc.
func (m *memoryAccount) reserveForTree(size int) (reason string) {
	if m.reserve(size) {
		return ""
	}
	return m.formatLimitReason()
}

func (m *memoryAccount) formatLimitReason() string {
	return "the record's rows need more than " + strconv.Itoa(m.maxBytes) + " bytes: raise --memory-limit"
}
