package decode

import (
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	"loader/internal/decode/jsonscan"
	"loader/internal/decode/tree"
)

// The limits of a decoder's key caches. Without them, records that use data as keys would grow the
// caches without bound.
const (
	maxUnknownKeys = 1024
	maxKnownKeys   = 16384
	maxKeyBytes    = 256
	// maxRecordTypes applies to each keyMatcher.
	maxRecordTypes = 256
)

const recentKeyBits = 6

// keyMatcher caches the bindings of the keys of the objects at one path.
type keyMatcher struct {
	paths          pathIndex
	elements       []*keyBinding // for paths.byElement, in the order of the indexes
	dottedPrefix   string        // the objects' path, with a trailing dot
	reservedNames  map[string]bool
	targetsColumns bool // the targets are columns and nested groups, not a tuple's elements

	start keyBinding // the predecessor of an object's first key
	// byQuotedKey is by the key as it was sent, with its quotes and escapes.
	byQuotedKey map[string]*keyBinding
	// recent is by a hash of the key's first bytes. It saves a scan and a map lookup for keys in varying order.
	recent [1 << recentKeyBits]*keyBinding

	// byRecordType contains a binding for each field of an Avro or Protobuf record type.
	byRecordType   map[*tree.Names][]*keyBinding
	lastRecordType *tree.Names
	lastBindings   []*keyBinding
}

// keyBinding contains the targets of one spelling of a key.
type keyBinding struct {
	// next is the key that followed this one in the last object. Producers keep their key order, so it
	// nearly always predicts the next key.
	next *keyBinding
	// raw is the key with its quotes and colon, or "" if the binding is not cached. Its first 16 bytes
	// are also in words, under masks.
	raw          string
	words, masks [2]uint64

	// singleColumn is set if the complete value goes to this column, and nowhere else.
	singleColumn    *columnState
	isUnmatched     bool // no path leads to the value, or into it
	isExcluded      bool // the key matches an excluded column
	targets         []pathTarget
	children        *keyMatcher // for the paths that continue into the value
	ambiguityReason string      // set if the key matches two targets equally
	elementIndex    int         // for a binding in keyMatcher.elements
	unknown         counter
}

func newKeyMatcher(paths pathIndex, dottedPrefix string) *keyMatcher {
	m := &keyMatcher{paths: paths, dottedPrefix: dottedPrefix, byQuotedKey: map[string]*keyBinding{}}
	for _, index := range slices.Sorted(maps.Keys(paths.byElement)) {
		element := newKeyBinding(paths.byElement[index], "", dottedPrefix+strconv.Itoa(index))
		element.elementIndex = index
		m.elements = append(m.elements, element)
	}
	return m
}

// hasPathsInto reports whether any path leads into a value that starts with firstChar. m may be nil.
func (m *keyMatcher) hasPathsInto(firstChar byte) bool {
	return m != nil && (firstChar == '{' && len(m.paths.byName) > 0 || firstChar == '[' && len(m.elements) > 0)
}

// hasExclusions reports whether the objects can contain an excluded field. m may be nil.
func (m *keyMatcher) hasExclusions() bool { return m != nil && m.paths.hasExclusions }

// newKeyBinding binds a key to paths, whose first segments all match the normalized key.
func newKeyBinding(paths []fieldPath, key, dottedPath string) *keyBinding {
	b := &keyBinding{unknown: counter{name: dottedPath}, isUnmatched: len(paths) == 0}
	var ending, continuing []fieldPath
	for _, path := range paths {
		if path.segments[0].name != key {
			path.target.rank++
		}
		path.segments = path.segments[1:]
		if len(path.segments) == 0 {
			ending = append(ending, path)
		} else {
			continuing = append(continuing, path)
		}
	}
	b.isExcluded = slices.ContainsFunc(ending, func(p fieldPath) bool { return p.isExclusion })
	winners := slices.DeleteFunc(slices.Clone(ending), func(p fieldPath) bool {
		return p.isExclusion || slices.ContainsFunc(ending, p.losesTo)
	})
	for i, path := range winners {
		b.targets = append(b.targets, path.target)
		for _, other := range winners[:i] {
			if other.origin == path.origin && path.origin != byMapping {
				b.ambiguityReason = "the key fits both " + other.targetName + " and " + path.targetName + ": spell it exactly"
			}
		}
	}
	if continuing != nil {
		b.children = newKeyMatcher(newPathIndex(continuing), dottedPath+".")
	}
	return b
}

// matchesAt reports whether the key and its colon are at text[i:].
func (b *keyBinding) matchesAt(text []byte, i int) bool {
	if len(b.raw) <= 16 && i+16 <= len(text) {
		return (jsonscan.LoadWord(text, i)^b.words[0])&b.masks[0]|(jsonscan.LoadWord(text, i+8)^b.words[1])&b.masks[1] == 0
	}
	return len(text)-i >= len(b.raw) && string(text[i:i+len(b.raw)]) == b.raw
}

func (b *keyBinding) setRaw(quotedKey []byte) {
	b.raw = string(quotedKey) + ":"
	var words, masks [16]byte
	for i := range copy(words[:], b.raw) {
		masks[i] = 0xff
	}
	for i := range b.words {
		b.words[i], b.masks[i] = binary.LittleEndian.Uint64(words[8*i:]), binary.LittleEndian.Uint64(masks[8*i:])
	}
}

// keyResolver creates the bindings of all of a decoder's matchers, and limits how many are cached.
type keyResolver struct {
	columns                                  []columnState
	knownCacheCapacity, unknownCacheCapacity int // remaining
	// uncachedUnknown is shared by all unknown keys that cannot be cached.
	uncachedUnknown    keyBinding
	normalized, quoted []byte // scratch
}

// normalize returns the normalized form of name, which is valid until the next call.
func (r *keyResolver) normalize(name []byte) []byte {
	r.normalized = appendNormalized(r.normalized[:0], name)
	return r.normalized
}

// lookUpName returns the binding of a name that is not JSON-encoded.
func (r *keyResolver) lookUpName(m *keyMatcher, name []byte) *keyBinding {
	r.quoted = jsonscan.AppendQuoted(r.quoted[:0], name)
	return r.lookUp(m, r.quoted, name)
}

// lookUp returns the binding of a name, whose JSON encoding is quotedKey.
func (r *keyResolver) lookUp(m *keyMatcher, quotedKey, name []byte) *keyBinding {
	if b := m.byQuotedKey[string(quotedKey)]; b != nil {
		return b
	}
	return r.bind(m, quotedKey, name)
}

// lookUpFields returns the binding of each field of a record type, whose names are matched only once.
func (r *keyResolver) lookUpFields(m *keyMatcher, recordType *tree.Names) []*keyBinding {
	if m.lastRecordType != recordType {
		r.switchRecordType(m, recordType)
	}
	return m.lastBindings
}

func (r *keyResolver) switchRecordType(m *keyMatcher, recordType *tree.Names) {
	bindings, ok := m.byRecordType[recordType]
	if !ok {
		if m.byRecordType == nil || len(m.byRecordType) >= maxRecordTypes {
			m.byRecordType = map[*tree.Names][]*keyBinding{}
		}
		for _, name := range *recordType {
			bindings = append(bindings, r.lookUpName(m, name.Text))
		}
		m.byRecordType[recordType] = bindings
	}
	m.lastRecordType, m.lastBindings = recordType, bindings
}

// bind creates the binding of a key that is not cached.
func (r *keyResolver) bind(m *keyMatcher, quotedKey, name []byte) *keyBinding {
	paths := m.paths.byName[string(r.normalize(name))]
	if paths != nil && m.reservedNames[string(name)] {
		paths = slices.DeleteFunc(slices.Clone(paths), func(p fieldPath) bool {
			return p.origin == byName && len(p.segments) == 1 && !p.isExclusion
		})
	}
	capacity := &r.knownCacheCapacity
	if len(paths) == 0 {
		capacity = &r.unknownCacheCapacity
	}
	isCacheable := *capacity > 0 && len(quotedKey) <= maxKeyBytes
	if !isCacheable && len(paths) == 0 {
		return &r.uncachedUnknown
	}

	b := newKeyBinding(paths, string(name), m.dottedPrefix+string(name))
	if b.children != nil {
		b.children.targetsColumns = true
	} else if m.targetsColumns && len(b.targets) == 1 && !b.targets[0].isGroup {
		if column := &r.columns[b.targets[0].index]; !column.writer.hasNamedTuple {
			b.singleColumn = column
		}
	}
	if !isCacheable {
		b.unknown.name = ""
		return b
	}
	*capacity--
	b.setRaw(quotedKey)
	m.byQuotedKey[b.raw[:len(quotedKey)]] = b
	return b
}
