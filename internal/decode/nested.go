package decode

import (
	"slices"
	"strings"

	"loader/internal/table"
)

const reasonUnequalLengths = "the arrays of a Nested group must have equal lengths"

// nestedGroup is a flattened Nested column. To the server, that is any set of arrays whose names are
// equal up to the first dot.
type nestedGroup struct {
	name    string
	columns []int
	// otherPaths match the keys of the group's objects that are former names or excluded members.
	otherPaths []fieldPath
}

func (c *planCompiler) addNestedGroups() {
	p := c.plan
	for i, spec := range p.columns {
		name, member, _ := strings.Cut(spec.name, ".")
		if name == "" || member == "" || spec.typeInfo.kind != kindArray || spec.isMetadataColumn {
			continue
		}
		groupIndex := slices.IndexFunc(p.groups, func(g *nestedGroup) bool { return g.name == name })
		if groupIndex < 0 {
			groupIndex = len(p.groups)
			p.groups = append(p.groups, &nestedGroup{name: name})
		}
		p.groups[groupIndex].columns = append(p.groups[groupIndex].columns, i)
	}
	for groupIndex, group := range p.groups {
		c.addGroupPaths(group, groupIndex)
	}
}

// addGroupPaths adds a path for each current or former name of the group, unless all of its members are mapped.
func (c *planCompiler) addGroupPaths(group *nestedGroup, groupIndex int) {
	var names []string
	element := 0
	for _, i := range group.columns {
		if c.plan.columns[i].isMapped {
			continue
		}
		column := c.table.Column(c.plan.columns[i].name)
		group.otherPaths = append(group.otherPaths, listMemberPaths(column, element, group.name)[1:]...)
		element++
		for _, columnName := range listFieldNames(column) {
			name, _, isMember := strings.Cut(columnName, ".")
			if isMember && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	for age, name := range names {
		target := pathTarget{index: groupIndex, isGroup: true, rank: 1 + age*formerNameRank}
		c.paths = append(c.paths, fieldPath{target: target, origin: byGroup, targetName: group.name}.extend(name, 0))
	}
}

// listMemberPaths returns a path to a tuple's element for each name of c, newest first, or no paths if
// c is not in the group.
func listMemberPaths(c *table.Column, element int, groupName string) (paths []fieldPath) {
	if !strings.HasPrefix(c.Name, groupName+".") {
		return nil
	}
	for age, name := range listFieldNames(c) {
		_, memberName, isMember := strings.Cut(name, ".")
		if isMember {
			paths = append(paths, fieldPath{target: pathTarget{index: element}, targetName: c.Name}.extend(memberName, age*formerNameRank))
		}
	}
	return paths
}

// boundNestedGroup is a nestedGroup that is bound to the buffers of one block.
type boundNestedGroup struct {
	name     string
	columns  []*columnState
	unmapped []*columnState // those that an array of objects fills
	tuple    *columnWriter  // whose elements are the element writers of unmapped
}

func (g *nestedGroup) bind(states []columnState) boundNestedGroup {
	bound := boundNestedGroup{name: g.name}
	var types []*typeInfo
	var writers []*columnWriter
	var names []string
	for _, i := range g.columns {
		column := &states[i]
		bound.columns = append(bound.columns, column)
		if column.isMapped {
			continue
		}
		bound.unmapped = append(bound.unmapped, column)
		names = append(names, column.name[len(g.name)+1:])
		types = append(types, column.typeInfo.elementTypes[0])
		writers = append(writers, column.writer.children[0])
	}
	if bound.unmapped != nil {
		bound.tuple = &columnWriter{typeInfo: *newTupleType(types, names), children: writers}
		bound.tuple.initElementKeys(g.name, g.otherPaths...)
	}
	return bound
}

// decode distributes the array of objects at i over the group's columns.
func (g *boundNestedGroup) decode(row *rowState, values traversal, i, depth int) int {
	end, count := values.decodeElements(g.tuple, i, depth)
	if end < 0 {
		return row.errors.setColumn(g.findErrorColumn(row.errors.current.Path))
	}
	for _, column := range g.unmapped {
		column.writer.array.Put(count)
		column.markPresent()
	}
	return end
}

// findErrorColumn returns the column that a path such as [2].price leads to, or else the group's name.
func (g *boundNestedGroup) findErrorColumn(path string) string {
	_, memberPath, _ := strings.Cut(path, "].")
	for k, name := range g.tuple.elementNames {
		if rest, ok := strings.CutPrefix(memberPath, name); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return g.unmapped[k].name
		}
	}
	return g.name
}

// alignLengths checks that the group's arrays in the current row have one length, and pads those that
// were not sent. It returns false with the row's error set.
func (g *boundNestedGroup) alignLengths(row *rowState) bool {
	length := -1
	for _, column := range g.columns {
		if column.absentIn == row.generation {
			continue
		}
		from, to := column.writer.array.Bounds(row.index)
		if length >= 0 && to-from != length {
			return row.acceptUnless(reasonUnequalLengths, column, nil)
		}
		length = to - from
	}
	for _, column := range g.columns {
		if column.absentIn != row.generation || length <= 0 {
			continue
		}
		column.writer.array.Truncate(row.index)
		if !row.padWithNulls(column.writer.children[0], length) {
			row.failTooLarge(0)
			return false
		}
		column.writer.array.Put(length)
	}
	return true
}
