package decode

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
)

// binlogStream decodes the change events of one connector into a version column of one type.
type binlogStream struct {
	t                     *testing.T
	decoder               *Decoder
	connector, columnType string
	firstOffset           int64
}

func forEachBinlogStream(t *testing.T, test func(t *testing.T, s binlogStream)) {
	t.Helper()
	for _, connector := range []string{"mariadb", "mysql"} {
		for _, columnType := range []string{"UInt64", "Int64", "UInt128", "UInt256"} {
			for _, firstOffset := range []int64{0, 4094, 65534, 1<<32 - 2} {
				t.Run(fmt.Sprint(connector, " ", columnType, " ", firstOffset), func(t *testing.T) {
					d := newDebeziumDecoder(t, "id UInt8", columnType, Options{})
					test(t, binlogStream{t: t, decoder: d, connector: connector, columnType: columnType, firstOffset: firstOffset})
				})
			}
		}
	}
}

func (s binlogStream) isNarrow() bool { return strings.HasSuffix(s.columnType, "64") }

func (s binlogStream) decodeVersion(op string, pos, row, offset int64) *big.Int {
	s.t.Helper()
	source := fmt.Sprintf(`"connector":%q,"file":"bin.000007","pos":%d,"row":%d`, s.connector, pos, row)
	r := newRecord(changeEvent(op, `{"id":1}`, source))
	r.Offset = s.firstOffset + offset
	result := describeOutcome(s.t, s.decoder, r)
	version, ok := new(big.Int).SetString(strings.Trim(strings.Fields(result)[1], `"`), 10)
	if !ok {
		s.t.Fatalf("no version in %s", result)
	}
	expectNoAllocations(s.t, s.decoder, r)
	return version
}

// computeRowVersion returns the version with source.row as its sequence, which stored rows may have.
func (s binlogStream) computeRowVersion(pos, row int64) *big.Int {
	if s.isNarrow() {
		return big.NewInt(7<<44 | pos<<12 | row)
	}
	version := new(big.Int).Lsh(big.NewInt(7), 96)
	return version.Add(version, big.NewInt(pos<<32|row))
}

func expectAscending(t *testing.T, allowTies bool, versions ...*big.Int) {
	t.Helper()
	for i := 1; i < len(versions); i++ {
		order := versions[i].Cmp(versions[i-1])
		if order < 0 || order == 0 && !allowTies {
			t.Errorf("version %d is %s, expected more than %s", i, versions[i], versions[i-1])
		}
	}
}

func TestChangesAtOnePosAreOrderedByOffset(t *testing.T) {
	forEachBinlogStream(t, func(t *testing.T, s binlogStream) {
		saturates := s.connector == "mysql" && s.isNarrow() && s.firstOffset > 60000
		expectAscending(t, saturates,
			s.decodeVersion("c", 900, 5000, 0), s.decodeVersion("u", 900, 2, 1), s.decodeVersion("d", 900, 0, 2),
			s.decodeVersion("c", 900, 0, 3), s.decodeVersion("u", 900, 0, 50000))
	})
}

func TestSnapshotsAndChangesAreOrderedByPos(t *testing.T) {
	forEachBinlogStream(t, func(t *testing.T, s binlogStream) {
		expectAscending(t, false,
			s.decodeVersion("r", 900, 0, 0), s.decodeVersion("u", 900, 0, 1), s.decodeVersion("r", 919, 0, 2),
			s.decodeVersion("u", 919, 0, 3), s.decodeVersion("d", 938, 0, 4))
		// A restarted connector repeats a change at a higher offset.
		expectAscending(t, false, s.decodeVersion("u", 900, 0, 50000), s.decodeVersion("d", 938, 0, 4))
	})
}

func TestVersionsAreComparableWithRowNumberVersions(t *testing.T) {
	forEachBinlogStream(t, func(t *testing.T, s binlogStream) {
		change := s.decodeVersion("u", 900, 0, 0)
		expectAscending(t, false, s.computeRowVersion(900, 4095), change)
		expectAscending(t, false, s.computeRowVersion(881, 4095), s.decodeVersion("r", 900, 0, 0))
		laterPos := int64(919)
		if s.connector == "mariadb" && s.isNarrow() {
			laterPos += s.firstOffset / 4096
		}
		expectAscending(t, false, change, s.computeRowVersion(laterPos, 0))
		// The key has moved to a new partition.
		expectAscending(t, false, change, s.decodeVersion("u", laterPos, 0, -s.firstOffset))
	})
}
