package columns

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"loader/internal/offset"

	"github.com/ClickHouse/ch-go/proto"
)

// sampleBlock is a block with a column of each family, whose rows depend only on their ids.
type sampleBlock struct {
	block      *Block
	flag       *Fixed
	text       *String
	nullable   *Nullable
	dictionary *LowCardinality
	key        *LowCardinality
	value      *Fixed
	pairs      *Array
}

func newSample(ids ...int) *sampleBlock {
	s := &sampleBlock{block: NewBlock(), flag: NewFixed(1), text: new(String), value: NewFixed(2)}
	s.dictionary, s.key = NewLowCardinality(true), NewLowCardinality(false)
	s.nullable, s.pairs = NewNullable(s.text), NewArray(Tuple{s.key, s.value})
	s.block.Add("UInt8", s.flag)
	s.block.Add("Nullable(String)", s.nullable)
	s.block.Add("LowCardinality(Nullable(String))", s.dictionary)
	s.block.Add("Map(LowCardinality(String), UInt16)", s.pairs)
	for _, id := range ids {
		s.appendRow(id)
	}
	return s
}

func (s *sampleBlock) appendRow(id int) {
	name := []byte(strconv.Itoa(id))
	s.flag.Put(uint64(id % 2))
	s.text.Put(bytes.Repeat(name, id%70))
	if id%5 == 0 {
		s.nullable.PutNull()
		s.dictionary.PutNull()
	} else {
		s.nullable.PutValid()
		s.dictionary.Put(name)
	}
	for i := range id % 3 {
		s.key.Put(name[:min(len(name), i+1)])
		s.value.Put(uint64(id))
	}
	s.pairs.Put(id % 3)
	s.block.EndRow(&offset.Position{Topic: "t", Partition: int32(id % 4), Offset: int64(id)}, uint32(id%7))
}

// encode encodes the block both ways, which must agree.
func (s *sampleBlock) encode(t *testing.T) []byte {
	t.Helper()
	var input []proto.InputColumn
	for i := range s.block.Columns() {
		input = append(input, proto.InputColumn{Name: "c", Data: s.block.Input(i)})
	}
	var encoded proto.Buffer
	var written bytes.Buffer
	header, w := proto.Block{Columns: len(input), Rows: s.block.RowCount()}, proto.NewWriter(&written, new(proto.Buffer))
	if err := header.EncodeBlock(&encoded, proto.Version, input); err != nil {
		t.Fatal(err)
	}
	if err := header.WriteBlock(w, proto.Version, input); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Flush(); err != nil || !bytes.Equal(encoded.Buf, written.Bytes()) {
		t.Fatalf("the two encodings differ: %v", err)
	}
	return encoded.Buf
}

func TestEncodingIsIndependentOfEditHistory(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	s := newSample()
	var ids []int
	for step := range 400 {
		newIDs := make([]int, r.IntN(200))
		for i := range newIDs {
			newIDs[i] = r.IntN(600)
		}
		switch r.IntN(8) {
		case 0:
			s.block.Reset(r.IntN(2) << 30)
			ids = nil
		case 1, 2:
			ids = ids[:r.IntN(len(ids)+1)]
			s.key.Put([]byte("partial row"))
			s.block.Truncate(len(ids))
		case 3, 4:
			for _, id := range newIDs {
				s.appendRow(id)
			}
			ids = append(ids, newIDs...)
		case 5:
			rows := make([]int32, len(newIDs)/2)
			for i := range rows {
				rows[i] = r.Int32N(int32(len(newIDs)))
				ids = append(ids, newIDs[rows[i]])
			}
			gathered := s.block.CloneEmpty()
			gathered.Gather(newSample(newIDs...).block, rows)
			s.block.Append(gathered, 0, len(rows))
		default:
			to := r.IntN(len(newIDs) + 1)
			from := r.IntN(to + 1)
			s.block.Append(newSample(newIDs...).block, from, to)
			ids = append(ids, newIDs[from:to]...)
		}
		if fresh := newSample(ids...); !slices.Equal(s.encode(t), fresh.encode(t)) || s.block.Size() != fresh.block.Size() {
			t.Fatalf("step %d: the blocks differ", step)
		}
	}
}

func TestDictionaryBytes(t *testing.T) {
	var b proto.Buffer
	newSample(1, 5, 2, 1).block.Input(5).EncodeColumn(&b)
	const expected = "0006000000000000" + "0300000000000000" + "00" + "0131" + "0132" + "0400000000000000" + "01000201"
	if got := hex.EncodeToString(b.Buf); got != expected {
		t.Errorf("got %s", got)
	}
}

func TestPositionsFlagsAndReset(t *testing.T) {
	s := newSample(1, 11)
	if at, row := s.block.Position(1), s.block.RowNumber(1); at != (offset.Position{Topic: "t", Partition: 3, Offset: 11}) || row != 4 {
		t.Errorf("got position %d %d %d", at.Partition, at.Offset, row)
	}
	if s.block.ContainsZero(3) || !newSample(1, 2).block.ContainsZero(3) {
		t.Error("ContainsZero returned the wrong result")
	}
	capacity := s.block.Capacity()
	s.block.Reset(capacity)
	if s.block.Size() != 0 || s.block.Capacity() != capacity {
		t.Errorf("within the limit: size %d, capacity %d of %d", s.block.Size(), s.block.Capacity(), capacity)
	}
	s.block.Reset(capacity - 1)
	if s.block.Capacity() != 0 {
		t.Errorf("over the limit: capacity %d", s.block.Capacity())
	}
}
