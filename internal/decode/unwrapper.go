package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"loader/internal/decode/debezium"
	"loader/internal/decode/envelope"
	"loader/internal/decode/schemacache"
	"loader/internal/decode/tree"
	"loader/internal/table"
)

// unwrapperFactory creates each decoder's envelope.Unwrapper.
type unwrapperFactory struct {
	format        Format
	unwrap        Unwrap
	schemas       *schemacache.Cache
	debeziumTable debezium.Table
}

// newUnwrapperFactory compiles the schema file, and sets the keyRole of each of specs.
func newUnwrapperFactory(t *table.Table, o *Options, specs []*columnSpec) (f unwrapperFactory, err error) {
	f.format, f.unwrap = o.Format, o.Unwrap
	if o.Unwrap == Debezium {
		f.debeziumTable = describeDebeziumTable(t, specs)
	}
	f.schemas, err = schemacache.New(schemacache.Config{
		Format: o.Format, Registry: o.Schemas, File: o.SchemaFile, Message: o.Message, CollectDefaults: f.debeziumTable.IsReplacing,
	})
	return f, err
}

// newUnwrapper returns nil for JSON without an envelope, in which the record's value is the payload.
func (f *unwrapperFactory) newUnwrapper(row *rowState, reserve tree.ReserveFunc) envelope.Unwrapper {
	if f.format == JSON && f.unwrap == NoEnvelope {
		return nil
	}
	schemas := f.schemas.NewResolver()
	var binary *envelope.BinaryReader
	if f.format != JSON {
		binary = envelope.NewBinaryReader(schemas, reserve)
	}
	switch {
	case f.unwrap == CloudEvents:
		return envelope.NewCloudEvents(binary, reserve)
	case f.unwrap == Debezium:
		return debezium.NewUnwrapper(debezium.Config{
			Table: f.debeziumTable, Fields: newColumnFinder(row), Schemas: schemas, Binary: binary, Reserve: reserve,
		})
	case binary != nil: // Kafka Connect's envelope exists only in JSON.
		return binary
	}
	return envelope.NewConnect(schemas, reserve)
}

func describeDebeziumTable(t *table.Table, specs []*columnSpec) (result debezium.Table) {
	var positionColumns []string
	for _, spec := range specs {
		switch path := spec.envelopePath; spec.source {
		case fromVersion, fromOffset:
			positionColumns = append(positionColumns, spec.name)
		case fromDeleted:
			result.HasDeleteMarker, result.HasDeletedColumn = true, true
		case fromEnvelope:
			result.HasDeleteMarker = result.HasDeleteMarker || len(path) == 0 || path[0].normalized == "op"
		}
	}
	roles := debezium.AssignKeyRoles(t, positionColumns)
	for _, spec := range specs {
		spec.keyRole = roles[spec.name]
	}
	result.IsReplacing = roles != nil
	return result
}

// addEnvelopeMappings returns o.Map with a mapping for each column that the envelope fills by default.
func addEnvelopeMappings(t *table.Table, o *Options) (map[string]string, error) {
	mappings := map[string]string{}
	for i := range t.Columns {
		c := &t.Columns[i]
		if _, isMapped := o.Map[c.Name]; isMapped || isComputed(c) || o.excludes(c.Name) {
			continue
		}
		var mapping string
		var err error
		switch o.Unwrap {
		case CloudEvents:
			mapping = findCloudEventsMapping(c)
		case Debezium:
			mapping, err = findDebeziumMapping(t, c)
		}
		if err != nil {
			return nil, err
		}
		if mapping != "" {
			mappings[c.Name] = mapping
		}
	}
	maps.Copy(mappings, o.Map)
	return mappings, nil
}

// findCloudEventsMapping returns the mapping to the attribute that c is or was named after, or "".
func findCloudEventsMapping(c *table.Column) string {
	for _, name := range listFieldNames(c) {
		attribute, isAttribute := strings.CutPrefix(name, envelope.AttributePrefix)
		if isAttribute && attribute != "" && !strings.ContainsAny(attribute, ".[") {
			return "envelope:" + attribute
		}
	}
	return ""
}

func findDebeziumMapping(t *table.Table, c *table.Column) (string, error) {
	switch {
	case isBatchConstant(c.Name) || findSource(c.Name) != fromBody:
		return "", nil
	case slices.Contains(listFieldNames(c), debezium.OperationColumn):
		return "envelope:op", nil
	case c.Name == t.Deleted:
		return "debezium:deleted", nil
	case c.Name != t.Version || c.Name == table.Offset:
		return "", nil
	}
	info, err := compileColumnType(c, time.UTC, nil)
	if err == nil && fromVersion.checkType(info) != "" {
		return "", fmt.Errorf("column %s: the engine's version is %s, but a source position needs UInt64 or wider: "+
			"change the type, or take the version from the row with --map %[1]s=%[1]s", c.Name, c.Type)
	}
	return "debezium:version", nil
}

// listPayloadNames returns the members of an envelope that can contain a row.
func listPayloadNames(unwrap Unwrap) []string {
	if unwrap == CloudEvents {
		return []string{"data"}
	}
	return []string{"before", "after"}
}
