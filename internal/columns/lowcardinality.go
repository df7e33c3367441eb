package columns

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"

	"github.com/ClickHouse/ch-go/proto"
)

const (
	// sharedDictionaries is the only version of the key encoding that the server knows.
	sharedDictionaries = 1
	// hasInlineDictionary indicates that the block contains its complete dictionary. The low byte is the key width.
	hasInlineDictionary = 1<<9 | 1<<10

	entrySize = 24
	// minSlots leaves a typical dictionary almost free of collisions, each a mispredicted branch.
	minSlots = 1024
)

// seed is read-only. All dictionaries share it, so that Append reuses the source's hashes, and it
// is random, so that no input collides every time.
var seed = maphash.MakeSeed()

// LowCardinality stores strings as keys into a dictionary.
type LowCardinality struct {
	keys []uint32

	// The dictionary is in order of first use, so Truncate drops entries from its end. The NULL
	// entry, which the wire has at key 0, is not stored: it only shifts the keys by firstKey.
	values   String
	entries  []entry
	firstKey uint32
	// slots is a linear-probing table of entry numbers plus one, at most half full. Its state is always that
	// of inserting the entries in order, so clearing the last entry's slot removes it.
	slots []uint32

	// remap translates a source's keys during Append. A mapping is valid only in the generation
	// that wrote it, which avoids clearing the table for each short range.
	remap      []keyMapping
	generation uint32
}

// entry caches the bounds of its value in values.data, because computing them takes unpredictable branches.
type entry struct {
	hash, firstRow uint32
	from, to       int
}

type keyMapping struct{ generation, key uint32 }

// NewLowCardinality returns a LowCardinality(String) or LowCardinality(Nullable(String)) column.
func NewLowCardinality(nullable bool) *LowCardinality {
	if nullable {
		return &LowCardinality{firstKey: 1}
	}
	return &LowCardinality{}
}

// Put appends a copy of v.
func (c *LowCardinality) Put(v []byte) {
	c.keys = append(c.keys, c.intern(v, uint32(maphash.Bytes(seed, v)), len(c.keys)))
}

// PutNull appends NULL. The column must be nullable.
func (c *LowCardinality) PutNull() { c.keys = append(c.keys, 0) }

// Row returns value i, or nil for NULL. It is valid until the column changes.
func (c *LowCardinality) Row(i int) []byte {
	if c.keys[i] < c.firstKey {
		return nil
	}
	return c.values.Row(int(c.keys[i] - c.firstKey))
}

// intern returns the key of v, which is to be used at the given row.
func (c *LowCardinality) intern(v []byte, hash uint32, row int) uint32 {
	if 2*len(c.entries) >= len(c.slots) {
		c.rehash()
	}
	mask := uint32(len(c.slots) - 1)
	slot := hash & mask
	for ; c.slots[slot] != 0; slot = (slot + 1) & mask {
		if e := &c.entries[c.slots[slot]-1]; e.hash == hash && bytes.Equal(c.values.data[e.from:e.to], v) {
			return c.slots[slot] - 1 + c.firstKey
		}
	}
	c.values.Put(v)
	c.entries = append(c.entries, entry{hash: hash, firstRow: uint32(row), from: len(c.values.data) - len(v), to: len(c.values.data)})
	c.slots[slot] = uint32(len(c.entries))
	return c.slots[slot] - 1 + c.firstKey
}

func (c *LowCardinality) rehash() {
	c.slots = make([]uint32, max(minSlots, 2*len(c.slots)))
	for n, e := range c.entries {
		*c.probe(e.hash, 0) = uint32(n + 1)
	}
}

// probe returns the first slot in the probe sequence of hash that contains entryNumber.
func (c *LowCardinality) probe(hash, entryNumber uint32) *uint32 {
	mask := uint32(len(c.slots) - 1)
	for c.slots[hash&mask] != entryNumber {
		hash++
	}
	return &c.slots[hash&mask]
}

// Len implements Column.
func (c *LowCardinality) Len() int { return len(c.keys) }

// Truncate implements Column.
func (c *LowCardinality) Truncate(rows int) {
	n := len(c.entries)
	for ; n > 0 && int(c.entries[n-1].firstRow) >= rows; n-- {
		*c.probe(c.entries[n-1].hash, uint32(n)) = 0
	}
	c.keys, c.entries = c.keys[:rows], c.entries[:n]
	c.values.Truncate(n)
}

// Size implements Column. It counts the two slots that each entry needs.
func (c *LowCardinality) Size() int {
	return 4*len(c.keys) + c.values.Size() + (entrySize+2*4)*len(c.entries)
}

// Append implements Column. Only the entries that the rows use are copied.
func (c *LowCardinality) Append(src Column, from, to int) {
	s := src.(*LowCardinality)
	c.generation++
	if requiredLength := len(s.entries) + 1; len(c.remap) < requiredLength || c.generation == 0 {
		c.remap, c.generation = make([]keyMapping, requiredLength+requiredLength/2), 1
	}
	remap, generation := c.remap, c.generation
	if c.firstKey == 1 {
		remap[0] = keyMapping{generation, 0}
	}

	n := len(c.keys)
	c.keys = reserve(c.keys, to-from)[:n+to-from]
	keys := c.keys[n:]
	for i, key := range s.keys[from:to] {
		m := &remap[key]
		if m.generation != generation {
			e := int(key - s.firstKey)
			*m = keyMapping{generation, c.intern(s.values.Row(e), s.entries[e].hash, n+i)}
		}
		keys[i] = m.key
	}
}

// CloneEmpty implements Column.
func (c *LowCardinality) CloneEmpty() Column { return &LowCardinality{firstKey: c.firstKey} }

// Gather implements Column.
func (c *LowCardinality) Gather(src Column, rows []int32) { appendEachRow(c, src, rows) }

func (c *LowCardinality) capacity() int {
	return 4*(cap(c.keys)+cap(c.slots)) + c.values.capacity() + entrySize*(cap(c.entries)+cap(c.remap))
}

func (c *LowCardinality) release() { *c = LowCardinality{firstKey: c.firstKey} }

func (c *LowCardinality) encodeState(b *proto.Buffer) { b.PutUInt64(sharedDictionaries) }

func (c *LowCardinality) encode(out output) {
	if len(c.keys) == 0 {
		return // inside empty arrays, where the server reads no header
	}
	size, width := len(c.entries)+int(c.firstKey), proto.KeyUInt32
	if size <= 1<<8 {
		width = proto.KeyUInt8
	} else if size <= 1<<16 {
		width = proto.KeyUInt16
	}
	out.writeWith(func(b *proto.Buffer) {
		b.PutUInt64(hasInlineDictionary | uint64(width))
		b.PutUInt64(uint64(size))
		if c.firstKey == 1 {
			b.PutString("")
		}
	})
	c.values.encode(out)
	out.writeWith(func(b *proto.Buffer) {
		b.PutUInt64(uint64(len(c.keys)))
		b.Buf = appendKeys(b.Buf, c.keys, width)
	})
}

func appendKeys(dst []byte, keys []uint32, width proto.CardinalityKey) []byte {
	n, size := len(dst), len(keys)<<width
	dst = reserve(dst, size)[:n+size]
	out := dst[n:]
	switch width {
	case proto.KeyUInt8:
		for i, key := range keys {
			out[i] = byte(key)
		}
	case proto.KeyUInt16:
		for i, key := range keys {
			binary.LittleEndian.PutUint16(out[2*i:], uint16(key))
		}
	default:
		for i, key := range keys {
			binary.LittleEndian.PutUint32(out[4*i:], key)
		}
	}
	return dst
}
