package workload

import (
	"encoding/hex"
	"net/netip"
	"strconv"
	"time"
)

const (
	// eventInterval spreads three million records over most of timeSpan.
	eventInterval = 25 * time.Millisecond
	timeSpan      = 24 * time.Hour
)

// writer appends one JSON record. Strings are written verbatim, so the caller must escape them.
type writer struct {
	random    random
	buffer    []byte
	eventTime time.Time
}

// beginRecord opens the JSON object of the record at index.
func beginRecord(dst []byte, source Source, index int) writer {
	w := writer{random: newRandom(source, recordStream, index), buffer: append(dst, '{')}
	w.eventTime = source.StartTime.Add(time.Duration(index)*eventInterval%timeSpan + time.Duration(w.random.uniformInt(int(eventInterval))))
	return w
}

// endRecord closes the JSON object and returns the buffer.
func (w *writer) endRecord() []byte { return append(w.buffer, '}') }

func (w *writer) writeRaw(s string) *writer {
	w.buffer = append(w.buffer, s...)
	return w
}

// writeSeparator writes a comma unless the next member or element is the first.
func (w *writer) writeSeparator() *writer {
	if last := w.buffer[len(w.buffer)-1]; last != '{' && last != '[' {
		w.buffer = append(w.buffer, ',')
	}
	return w
}

func (w *writer) writeKey(name string) *writer {
	return w.writeSeparator().writeString(name).writeRaw(":")
}

// writeNumberedKey writes a key such as "label_7".
func (w *writer) writeNumberedKey(prefix string, n int) *writer {
	return w.writeSeparator().writeID(prefix, n).writeRaw(":")
}

func (w *writer) writeString(s string) *writer { return w.writeRaw(`"`).writeRaw(s).writeRaw(`"`) }

func (w *writer) writeInt(n int) *writer {
	w.buffer = strconv.AppendInt(w.buffer, int64(n), 10)
	return w
}

func (w *writer) writeBool(v bool) { w.buffer = strconv.AppendBool(w.buffer, v) }

func (w *writer) writeID(prefix string, n int) *writer {
	return w.writeRaw(`"`).writeRaw(prefix).writeInt(n).writeRaw(`"`)
}

// writeMoney writes a number below limit with two decimal places.
func (w *writer) writeMoney(limit int) {
	w.writeInt(w.random.skewedInt(limit)).writeRaw(".").writeInt(w.random.uniformInt(10)).writeInt(w.random.uniformInt(10))
}

// writeFloat writes a multiple of 0.25, which every parser converts to the same bits.
func (w *writer) writeFloat() {
	w.buffer = strconv.AppendFloat(w.buffer, float64(w.random.uniformInt(40000))/4, 'f', -1, 64)
}

func (w *writer) writeTime() {
	w.buffer = append(w.eventTime.UTC().AppendFormat(append(w.buffer, '"'), "2006-01-02T15:04:05.000Z"), '"')
}

// writeCommonFields writes the two fields that every table has.
func (w *writer) writeCommonFields() {
	w.writeKey("tenant_id").writeInt(w.random.nextTenant())
	w.writeKey("event_time").writeTime()
}

func (w *writer) writeHex(b [16]byte) {
	w.buffer = append(hex.AppendEncode(append(w.buffer, '"'), b[:]), '"')
}

// writeUUID writes b as a version 4 UUID.
func (w *writer) writeUUID(b [16]byte) {
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	w.buffer = hex.AppendEncode(append(w.buffer, '"'), b[:4])
	for _, group := range [...][]byte{b[4:6], b[6:8], b[8:10], b[10:]} {
		w.buffer = hex.AppendEncode(append(w.buffer, '-'), group)
	}
	w.writeRaw(`"`)
}

// writeIP writes an IPv4 address with probability 0.8, and otherwise an IPv6 address.
func (w *writer) writeIP() {
	b := w.random.nextBytes16()
	addr := netip.AddrFrom4([4]byte{1 + b[0]%223, b[1], b[2], b[3]})
	if w.random.percentChance(20) {
		copy(b[:], "\x20\x01\x0d\xb8")
		clear(b[6 : 6+2*w.random.uniformInt(4)])
		addr = netip.AddrFrom16(b)
	}
	w.buffer = append(addr.AppendTo(append(w.buffer, '"')), '"')
}

// writeSentence writes a string of n words.
func (w *writer) writeSentence(dictionary []string, n int) {
	w.writeRaw(`"`).writeRaw(w.random.pickSkewed(dictionary))
	for range n - 1 {
		w.writeRaw(" ").writeRaw(w.random.pickSkewed(dictionary))
	}
	w.writeRaw(`"`)
}
