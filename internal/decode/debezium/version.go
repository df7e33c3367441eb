package debezium

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"

	"loader/internal/decode/envelope"
	"loader/internal/decode/scalar"
	"loader/internal/decode/tree"
)

const reasonNoPosition = "the event's source has no position that orders it, as PostgreSQL's, MySQL's, MariaDB's and " +
	"SQL Server's do: fill the column with --map, from kafka:offset or a field"

// WriteVersion writes to dst, as the given integer type, a number that increases with the event's
// position in its database's log. It returns the reason to reject the event, or "".
func WriteVersion(dst []byte, integer *scalar.Type, event envelope.Metadata, kafkaOffset int64) (reason string) {
	t := event.Tree
	source := t.Find(event.Index, "source")
	isBinlog := t.Find(source, "file") >= 0
	var buffer [32]byte
	zero := buffer[:1] // The leading 0 keeps the two's-complement number from being negative.
	var version []byte
	if isBinlog {
		version, reason = appendBinlogVersion(zero, event, source, kafkaOffset, integer.Width)
	} else {
		version, reason = appendLogPosition(zero, t, source, integer.Width)
	}
	switch {
	case event.Operation == envelope.Snapshot:
		// A snapshot precedes the change that is logged at its position, and all changes if it has no position.
		if reason == reasonNoPosition || precedesStream(t, source) {
			version, reason = zero, ""
		}
		decrement(version)
	case event.Operation == envelope.SyntheticDelete && !isBinlog:
		// The new row must win if the two sorting keys are equal after all, as with a key of toDate(at).
		// In a binary log the previous change may have this version or the one below, so the delete
		// keeps the new row's version, and loses to the new row by preceding it in the block.
		decrement(version)
	}
	if reason != "" {
		return reason
	}
	return string(integer.FromUnscaled(dst, version, 0))
}

// precedesStream reports whether a PostgreSQL connector had seen no commit when it took a snapshot.
// Such a snapshot's position is too high: a transaction that was then open is streamed after it, with
// the lower positions at which it made its changes.
func precedesStream(t *tree.Tree, source int) bool {
	sequence := t.Find(source, "sequence") // the last commit's position, and the event's own
	return sequence >= 0 && bytes.HasPrefix(t.Text(sequence), []byte("[null,"))
}

// decrement subtracts 1 from a big-endian number, unless it is 0.
func decrement(number []byte) {
	if last := len(bytes.TrimRight(number, "\x00")) - 1; last >= 0 {
		for i := last; i < len(number); i++ {
			number[i]--
		}
	}
}

// appendLogPosition appends the position in the source block at i as a big-endian number, for a
// column of the given width.
func appendLogPosition(dst []byte, t *tree.Tree, i, width int) (position []byte, reason string) {
	if lsn, ok := t.Int(t.Find(i, "lsn")); ok && lsn > 0 {
		return binary.BigEndian.AppendUint64(dst, uint64(lsn)), ""
	}
	commit := t.Find(i, "commit_lsn")
	if commit < 0 {
		return nil, reasonNoPosition
	}
	serial, _ := t.Int(t.Find(i, "event_serial_no"))
	dst, ok := appendLSN(dst, t, commit)
	if ok {
		dst, ok = appendLSN(dst, t, t.Find(i, "change_lsn"))
	}
	switch {
	case !ok || uint64(serial) > math.MaxUint32:
		return nil, reasonNoPosition
	case width < 32:
		return nil, "SQL Server's position needs a UInt256: change the type, or fill the column with --map, from kafka:offset"
	}
	return binary.BigEndian.AppendUint32(dst, uint32(serial)), ""
}

// appendLSN appends the 10 bytes of a value such as 00000027:00000758:0003, or zeros if there is none.
func appendLSN(dst []byte, t *tree.Tree, i int) (_ []byte, ok bool) {
	if i < 0 || len(t.Text(i)) == 0 {
		return append(dst, make([]byte, 10)...), true
	}
	text := t.Text(i)
	ok = len(text) == 22 && text[8] == ':' && text[17] == ':'
	for from := 0; ok && from < len(text); from += 9 {
		var err error
		dst, err = hex.AppendDecode(dst, text[from:min(from+8, len(text))])
		ok = err == nil
	}
	return dst, ok
}
