package decode

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"loader/internal/schemaid"
	"loader/internal/table"
)

// Format is the encoding of a record's value. The zero value means JSON.
type Format = schemaid.Format

// The formats, by their names in --format.
const (
	JSON     = schemaid.JSON
	Avro     = schemaid.Avro
	Protobuf = schemaid.Protobuf
)

// Unwrap is the envelope around a record's row. The zero value means NoEnvelope.
type Unwrap string

// The envelopes, by their names in --unwrap.
const (
	NoEnvelope  Unwrap = "none"
	Connect     Unwrap = "connect"
	CloudEvents Unwrap = "cloudevents"
	Debezium    Unwrap = "debezium"
)

// Options configure how a route's records are decoded. A limit of 0 is no limit.
type Options struct {
	Map              map[string]string // column to path
	Units            map[string]string // column to s, ms, us, ns or days
	Require, Exclude []string
	MaxRecordSize    int // in bytes of the record's value
	MaxRowsSize      int // in bytes that one record's rows occupy in the block

	Format  Format
	Unwrap  Unwrap
	Schemas schemaid.Registry // may be nil
	// SchemaFile is the schema of records that have no schema id: an .avsc, or a binary FileDescriptorSet.
	SchemaFile []byte
	Message    string // the Protobuf message in SchemaFile; optional if there is only one
}

// validateEncoding rejects combinations of format, envelope and schema options that cannot work.
func (o *Options) validateEncoding() error {
	switch o.Unwrap {
	case NoEnvelope, Connect, CloudEvents, Debezium:
	default:
		return fmt.Errorf("--unwrap %q: expected none, connect, cloudevents or debezium", o.Unwrap)
	}
	switch o.Format {
	case JSON:
		if o.SchemaFile != nil {
			return errors.New("--schema needs --format avro or --format protobuf")
		}
	case Avro, Protobuf:
		if o.SchemaFile == nil && o.Schemas == nil {
			return fmt.Errorf("--format %s needs --schema-registry or --schema", o.Format)
		}
	default:
		return fmt.Errorf("--format %q: expected json, avro or protobuf", o.Format)
	}
	if o.Message != "" && (o.Format != Protobuf || o.SchemaFile == nil) {
		return errors.New("--message needs --format protobuf and --schema")
	}
	return nil
}

// validateColumnNames rejects an option that names a column on which it could have no effect.
func (o *Options) validateColumnNames(t *table.Table) error {
	for _, option := range []struct {
		flag  string
		names []string
	}{
		{"--exclude", o.Exclude},
		{"--require", o.Require},
		{"--map", slices.Sorted(maps.Keys(o.Map))},
		{"--time-unit", slices.Sorted(maps.Keys(o.Units))},
	} {
		for _, name := range option.names {
			if problem := o.checkColumnName(t, option.flag, name); problem != "" {
				return fmt.Errorf("%s %s: %s", option.flag, name, problem)
			}
		}
	}
	return nil
}

func (o *Options) checkColumnName(t *table.Table, flag, name string) (problem string) {
	switch c := t.Column(name); {
	case c == nil:
		return "the table has no such column" + suggestColumn(t, name)
	case flag == "--exclude":
		return checkExclusion(t, c)
	case o.excludes(name):
		return "the column is also named by --exclude"
	case isComputed(c):
		return "the column is " + string(c.Kind) + ", so the server computes it"
	case isDeliveryColumn(name), findSource(name) != fromBody && flag != "--require":
		return "the loader fills this column itself"
	}
	return ""
}

func (o *Options) excludes(column string) bool { return slices.Contains(o.Exclude, column) }

func suggestColumn(t *table.Table, name string) string {
	for _, c := range t.Columns {
		if normalizeName(c.Name) == normalizeName(name) {
			return "; did you mean " + c.Name + "?"
		}
	}
	return ""
}
