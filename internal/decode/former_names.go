package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"loader/internal/table"
)

// formerNameRank is what each RENAME COLUMN adds to the rank of a name's paths. It exceeds the rank
// of any spelling, so that the newer name always wins.
const formerNameRank = 1 << 16

// listFieldNames returns the names by which a field may reach c, newest first.
func listFieldNames(c *table.Column) []string {
	names := []string{c.Name}
	for _, name := range c.FormerNames {
		// A field never fills one of the loader's own columns.
		if !isDeliveryColumn(name) && findSource(name) == fromBody {
			names = append(names, name)
		}
	}
	return names
}

func (t pathTarget) isFormerName() bool { return t.rank >= formerNameRank }

// computePrecedence returns the rank by which columns compete for a key. It treats all former names
// alike, since the renames of different columns have no common order.
func (t pathTarget) computePrecedence() int {
	if t.isFormerName() {
		return formerNameRank + t.rank%formerNameRank
	}
	return t.rank
}

// resolveFormerNames returns the options with each column's former name replaced by its current one.
func (o Options) resolveFormerNames(t *table.Table) (_ Options, err error) {
	o.Exclude, err = resolveColumnList(t, "--exclude", o.Exclude)
	if err != nil {
		return o, err
	}
	o.Require, err = resolveColumnList(t, "--require", o.Require)
	if err != nil {
		return o, err
	}
	o.Map, err = resolveColumnKeys(t, "--map", o.Map)
	if err != nil {
		return o, err
	}
	o.Units, err = resolveColumnKeys(t, "--time-unit", o.Units)
	return o, err
}

func resolveColumnList(t *table.Table, flag string, names []string) ([]string, error) {
	var resolved []string
	for _, name := range names {
		column, err := resolveColumnName(t, flag, name)
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, column)
	}
	return resolved, nil
}

func resolveColumnKeys(t *table.Table, flag string, values map[string]string) (map[string]string, error) {
	resolved := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		column, err := resolveColumnName(t, flag, name)
		if err != nil {
			return nil, err
		}
		earlier, isRepeated := resolved[column]
		if isRepeated && earlier != values[name] {
			return nil, fmt.Errorf("%s %s: the column also has a value under a former name, so both %q and %q: keep one",
				flag, column, earlier, values[name])
		}
		resolved[column] = values[name]
	}
	return resolved, nil
}

// resolveColumnName returns name itself unless it is a former name.
func resolveColumnName(t *table.Table, flag, name string) (string, error) {
	var renamed []string
	for _, c := range t.Columns {
		if slices.Contains(c.FormerNames, name) {
			renamed = append(renamed, c.Name)
		}
	}
	switch {
	case len(renamed) == 0 || t.Column(name) != nil:
		return name, nil
	case len(renamed) > 1:
		return "", fmt.Errorf("%s %s: it is a former name of both %s: use the current name", flag, name, strings.Join(renamed, " and "))
	}
	return renamed[0], nil
}
