package decode

import (
	"slices"
	"strings"

	"loader/internal/decode/scalar"
	"loader/internal/table"
)

// fieldPath is one path by which a value can reach a column, or an element of a tuple.
type fieldPath struct {
	segments   []pathSegment
	target     pathTarget
	targetName string // for error messages
	origin     pathOrigin
	// isExclusion is set if the path would lead to an excluded column. The target's index is then meaningless.
	isExclusion bool
}

// pathTarget is the destination of a value.
type pathTarget struct {
	index   int  // of a column, of a nested group, or of a tuple's element
	isGroup bool // index is that of a nested group, which accepts only an array
	// rank counts the ways in which the keys differ from the exact name. The lowest rank wins.
	rank int
}

// pathOrigin tells why a path exists. Paths of one origin compete for a key, and those of different origins share it.
type pathOrigin uint8

const (
	byName pathOrigin = iota
	byAlias
	byMapping
	byGroup
)

// pathSegment selects a member of an object or, if index is not negative, an element of an array.
type pathSegment struct {
	name, normalized string
	index            int
}

func newNameSegment(name string) pathSegment {
	return pathSegment{name: name, normalized: normalizeName(name), index: -1}
}

func normalizeName(name string) string { return string(appendNormalized(nil, []byte(name))) }

// appendNormalized appends a name in lower case, without underscores and dashes, to dst, which must be empty.
func appendNormalized(dst, name []byte) []byte {
	dst = scalar.AppendFolded(dst, name)
	return slices.DeleteFunc(dst, func(c byte) bool { return c == '_' || c == '-' })
}

// losesTo reports whether other has precedence over p for a key at which both end.
func (p fieldPath) losesTo(other fieldPath) bool {
	switch {
	case other.isExclusion:
		return other.origin == p.origin && p.target.isFormerName() && !other.target.isFormerName()
	case other.target.index == p.target.index && other.target.isGroup == p.target.isGroup:
		return other.target.rank < p.target.rank
	}
	return other.origin == p.origin && other.target.computePrecedence() < p.target.computePrecedence()
}

// listNamePaths returns the paths that the current and former names of c give to the column at index.
func listNamePaths(c *table.Column, index int) (paths []fieldPath) {
	for age, name := range listFieldNames(c) {
		path := fieldPath{target: pathTarget{index: index, rank: age * formerNameRank}, targetName: c.Name}
		paths = appendSplitPaths(paths, path, name)
		stem, hasSuffix := strings.CutSuffix(name, "_json")
		if hasSuffix && stem != "" {
			path.origin = byAlias
			path.target.rank++
			paths = appendSplitPaths(paths, path, stem)
		}
	}
	return paths
}

// appendSplitPaths extends prefix with each interpretation of the dots in name: as part of a key, or
// as a separator between keys.
func appendSplitPaths(paths []fieldPath, prefix fieldPath, name string) []fieldPath {
	// The interpretations double with each dot, so a longer name is only unsplit or split at every dot.
	const maxAmbiguousDots = 4

	paths = append(paths, prefix.extend(name, 0))
	if strings.Count(name, ".") > maxAmbiguousDots {
		for part := range strings.SplitSeq(name, ".") {
			prefix = prefix.extend(part, 1)
		}
		return append(paths, prefix)
	}
	for i, c := range name {
		if c == '.' {
			paths = appendSplitPaths(paths, prefix.extend(name[:i], 1), name[i+1:])
		}
	}
	return paths
}

// extend returns a copy of p with one more key.
func (p fieldPath) extend(key string, addedRank int) fieldPath {
	p.segments = append(slices.Clip(p.segments), newNameSegment(key))
	p.target.rank += addedRank
	return p
}

// pathIndex groups paths by their first segment. It is immutable, so decoders can share it.
type pathIndex struct {
	byName        map[string][]fieldPath // by the normalized name
	byElement     map[int][]fieldPath
	hasExclusions bool
}

func newPathIndex(paths []fieldPath) pathIndex {
	index := pathIndex{byName: map[string][]fieldPath{}, byElement: map[int][]fieldPath{}}
	var exclusions []fieldPath
	for _, path := range paths {
		if path.isExclusion {
			exclusions = append(exclusions, path)
		}
		if first := path.segments[0]; first.index < 0 {
			index.byName[first.normalized] = append(index.byName[first.normalized], path)
		} else {
			index.byElement[first.index] = append(index.byElement[first.index], path)
		}
	}
	// A field that is excluded from an array of objects is excluded from each of its elements.
	for element := range index.byElement {
		for _, path := range exclusions {
			path.segments = append([]pathSegment{{index: element}}, path.segments...)
			index.byElement[element] = append(index.byElement[element], path)
		}
	}
	index.hasExclusions = len(exclusions) > 0
	return index
}
