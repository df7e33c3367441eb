package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"loader/internal/offset"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type compressor struct {
	codec    codec
	compress func([]byte) []byte
}

func newCompressors(t *testing.T) map[string]compressor {
	all := map[string]compressor{
		"none":   {codecNone, bytes.Clone},
		"xerial": {codecSnappy, func(b []byte) []byte { return xerial.Encode(nil, b) }},
		"lz4 with every option": {codecLZ4, func(b []byte) []byte {
			var out bytes.Buffer
			w := lz4.NewWriter(&out)
			err := w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(b))))
			_, writeErr := w.Write(b)
			if err := errors.Join(err, writeErr, w.Close()); err != nil {
				t.Fatal(err)
			}
			return out.Bytes()
		}},
	}
	for name, kind := range map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		c, err := kgo.DefaultCompressor(kind)
		if err != nil {
			t.Fatal(err)
		}
		_, used := c.Compress(new(bytes.Buffer), nil)
		all[name] = compressor{codec(used), func(b []byte) []byte {
			out, _ := c.Compress(new(bytes.Buffer), b)
			return out
		}}
	}
	return all
}

func encodeBatch(c compressor, attributes int16, producerID int64, records ...Record) []byte {
	var body []byte
	for _, r := range records {
		k := kmsg.Record{TimestampDelta64: r.Timestamp - 1000, OffsetDelta: int32(r.Offset - records[0].Offset), Key: r.Key, Value: r.Value}
		for name, value := range r.Headers.All() {
			k.Headers = append(k.Headers, kmsg.Header{Key: string(name), Value: value})
		}
		body = kbin.AppendVarintBytes(body, k.AppendTo(nil)[1:]) // replaces the length field, which is 0
	}
	b := kmsg.RecordBatch{
		FirstOffset: records[0].Offset, Magic: formatVersion, Attributes: attributes | int16(c.codec), FirstTimestamp: 1000,
		ProducerID: producerID, LastOffsetDelta: int32(records[len(records)-1].Offset - records[0].Offset),
		NumRecords: int32(len(records)), Records: c.compress(body),
	}
	b.Length = int32(headerSize - lengthEnd + len(b.Records))
	out := b.AppendTo(nil)
	binary.BigEndian.PutUint32(out[magicIndex+1:], crc32.Checksum(out[attributesIndex:], crc32.MakeTable(crc32.Castagnoli)))
	return out
}

// newSampleRecords returns records with gaps in their offsets, some of which do not compress.
func newSampleRecords(n int) []Record {
	random := rand.NewChaCha8([32]byte{})
	records := make([]Record, n)
	for i := range records {
		r := Record{Offset: int64(10 + 2*i), Timestamp: int64(900 + i), Headers: Headers{}}
		switch i % 4 {
		case 0:
			r.Key, r.Value = []byte{}, []byte{}
		case 1:
			r.Key, r.Headers = []byte("tombstone"), r.Headers.Append("a", nil).Append("a", []byte("b"))
		case 2:
			r.Value = fmt.Appendf(nil, `{"id":%d}`, i)
		case 3:
			r.Value = make([]byte, 70_000*(i%400/399)+10)
			_, _ = random.Read(r.Value)
		}
		records[i] = r
	}
	return records
}

func splitBatches(data []byte, from, to int64) ([]Chunk, error) {
	chunks, _, err := Split(&kmsg.FetchResponseTopicPartition{RecordBatches: data}, offset.Range{From: from, To: to})
	return chunks, err
}

func readAll(t *testing.T, r *Reader, chunks []Chunk) (records []Record) {
	t.Helper()
	for i, c := range chunks {
		if i > 0 && c.From != chunks[i-1].To {
			t.Fatalf("chunk %d starts at %d, after one that ends at %d", i, c.From, chunks[i-1].To)
		}
		err := r.Each(c, func(r *Record) error {
			records = append(records, r.Clone())
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return records
}

func TestEachCodecRoundTrips(t *testing.T) {
	expected := newSampleRecords(4000)
	for name, c := range newCompressors(t) {
		t.Run(name, func(t *testing.T) {
			var data []byte
			for records := range slices.Chunk(expected, 700) {
				data = append(data, encodeBatch(c, 0, -1, records...)...)
			}
			data = append(data, encodeBatch(c, 0, -1, Record{Offset: 1e6})[:40]...) // truncated by the broker
			chunks, err := splitBatches(data, expected[5].Offset, expected[3990].Offset)
			if err != nil || len(chunks) < 2 || chunks[len(chunks)-1].To != expected[3990].Offset {
				t.Fatal(len(chunks), err)
			}
			r := &Reader{MaxRetainedBytes: 1 << 20}
			for range 2 {
				if actual := readAll(t, r, chunks); !reflect.DeepEqual(actual, expected[5:3990]) {
					t.Fatalf("read %d records, which differ", len(actual))
				}
			}
			discard := func(*Record) error { return nil }
			if n := testing.AllocsPerRun(5, func() { _ = r.Each(chunks[0], discard) }); n > float64(chunks[0].RecordCount)/20 {
				t.Errorf("%v allocations for %d records", n, chunks[0].RecordCount)
			}
		})
	}
}

func TestOversizedBatchAcquiresMemoryBeforeDecompression(t *testing.T) {
	for name, c := range newCompressors(t) {
		if c.codec == codecNone {
			continue
		}
		chunks, _ := splitBatches(encodeBatch(c, 0, -1, Record{Value: make([]byte, 3<<20)}), 0, 1)
		acquiredBytes, isReleased := 0, false
		r := &Reader{MaxRetainedBytes: 1 << 10, AcquireMemory: func(_ int32, _ int64, size int) (func(), error) {
			acquiredBytes = size
			return func() { isReleased = true }, nil
		}}
		if records := readAll(t, r, chunks); len(records) != 1 || len(records[0].Value) != 3<<20 {
			t.Errorf("%s: read %d records, expected one with a value of 3 MiB", name, len(records))
		}
		if acquiredBytes>>10 != 3<<10 || !isReleased || cap(r.buffer) > 2<<10 {
			t.Errorf("%s: acquired %d bytes, released %t, retained %d bytes", name, acquiredBytes, isReleased, cap(r.buffer))
		}
	}
}

func TestAbortedTransactionsAreSkipped(t *testing.T) {
	uncompressed := newCompressors(t)["none"]
	encodeData := func(producerID, offset int64) []byte {
		return encodeBatch(uncompressed, transactional, producerID, Record{Offset: offset, Value: []byte("v")})
	}
	encodeMarker := func(producerID, offset int64, commit byte) []byte {
		return encodeBatch(uncompressed, transactional|control, producerID, Record{Offset: offset, Key: []byte{0, 0, 0, commit}})
	}
	p := &kmsg.FetchResponseTopicPartition{
		RecordBatches: slices.Concat(encodeData(1, 0), encodeMarker(1, 1, 1), encodeData(1, 2), encodeData(2, 3),
			encodeData(1, 4), encodeMarker(1, 5, 0), encodeData(1, 6), encodeMarker(2, 7, 1),
			encodeMarker(1, 8, 1), encodeData(2, 9), encodeMarker(2, 10, 0)),
		AbortedTransactions: []abortedTransaction{{ProducerID: 2, FirstOffset: 9}, {ProducerID: 1, FirstOffset: 2}},
	}
	chunks, _, err := Split(p, offset.Range{From: 0, To: math.MaxInt64})
	var actual []int64
	for _, r := range readAll(t, &Reader{}, chunks) {
		actual = append(actual, r.Offset)
	}
	if err != nil || !slices.Equal(actual, []int64{0, 3, 6}) || chunks[0].To != 11 {
		t.Errorf("read %v up to %d, %v", actual, chunks[0].To, err)
	}
}

func TestCorruptBatchIsAnError(t *testing.T) {
	for name, c := range newCompressors(t) {
		data := encodeBatch(c, 0, -1, newSampleRecords(8)...)
		data[len(data)-3] ^= 1
		if _, err := splitBatches(data, 0, 100); err == nil {
			t.Errorf("%s: a flipped bit was accepted", name)
		}
		// A batch that the producer has corrupted has a valid checksum.
		truncating := compressor{c.codec, func(b []byte) []byte {
			b = c.compress(b)
			return b[:len(b)/2]
		}}
		chunks, _ := splitBatches(encodeBatch(truncating, 0, -1, newSampleRecords(8)...), 0, 100)
		err := (&Reader{MaxRetainedBytes: 1 << 20}).Each(chunks[0], func(*Record) error { return nil })
		if _, ok := errors.AsType[*FormatError](err); !ok {
			t.Errorf("%s: a truncated batch returned %v", name, err)
		}
	}
}

func TestSortedBufferYieldsRecordsInOffsetOrder(t *testing.T) {
	expected := newSampleRecords(3000)
	shuffled := slices.Concat(expected, expected[:100])
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	for _, records := range [][]Record{expected, shuffled} {
		var buffer SortedBuffer
		for _, r := range records {
			buffer.Add(&r)
		}
		if err := buffer.Sort(); err != nil {
			t.Fatal(err)
		}
		var chunks []Chunk
		for from := int64(5); from < 9000; from = chunks[len(chunks)-1].To {
			chunks = append(chunks, buffer.Next(offset.Range{From: from, To: 9000}))
		}
		if actual := readAll(t, &Reader{}, chunks); !reflect.DeepEqual(actual, expected) || len(chunks) > 100 {
			t.Errorf("read %d records, which differ, in %d chunks", len(actual), len(chunks))
		}
		buffer.Add(&Record{Offset: expected[7].Offset, Value: []byte("other")})
		if buffer.Sort() == nil {
			t.Error("two values at one offset were accepted")
		}
	}
}

func TestInconsistentLengthsAreErrors(t *testing.T) {
	original := kmsg.Record{TimestampDelta64: -300, OffsetDelta: 200, Key: []byte("key"), Value: bytes.Repeat([]byte("v"), 200)}
	encoded := original.AppendTo(nil)[1:]
	for n := range len(encoded) + 1 {
		// The bytes after the record must not be read as a part of it.
		body := append(kbin.AppendVarintBytes(nil, encoded[:n]), make([]byte, 300)...)
		var r Record
		end := r.read(body, 0)
		if n < len(encoded) && end >= 0 {
			t.Errorf("%d of a record's %d bytes were read as %+v", n, len(encoded), r)
		}
		hasOriginalFields := r.Timestamp == -300 && r.Offset == 200 && string(r.Key) == "key" && len(r.Value) == 200
		if n == len(encoded) && (end != len(body)-300 || !hasOriginalFields) {
			t.Errorf("the complete record was read up to %d as %+v", end, r)
		}
	}
	for size := lengthEnd; size < headerSize; size++ {
		data := make([]byte, headerSize)
		data[lengthEnd-1], data[magicIndex] = byte(size-lengthEnd), formatVersion
		if _, err := splitBatches(data, 0, 100); err == nil {
			t.Errorf("a batch of %d bytes was accepted", size)
		}
	}
}
