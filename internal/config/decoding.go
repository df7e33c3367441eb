package config

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"

	"loader/internal/decode"
	"loader/internal/registry"
	"loader/internal/secret"
)

// Decoding is the settings that convert a route's records to rows.
type Decoding struct {
	Encoding Encoding
	// ColumnPaths and TimeUnits are keyed by column name.
	ColumnPaths, TimeUnits           map[string]string
	RequiredColumns, ExcludedColumns []string
	MaxRecordSize                    ByteSize
}

func newDecoding() Decoding {
	return Decoding{Encoding: DefaultEncoding(), MaxRecordSize: 16 * mebibyte}
}

// Settings returns the settings of d's fields.
func (d *Decoding) Settings() []Setting {
	return append(d.Encoding.settings(), []Setting{
		{"map", newStringMap(&d.ColumnPaths, "COLUMN=PATH"), "fill a column from a nested path or from header:NAME"},
		{"time-unit", newStringMap(&d.TimeUnits, "COLUMN=UNIT"), "unit of the numbers in a time column: s, ms, us, ns or days"},
		{"require", newStringList(&d.RequiredColumns), "columns whose fields must be present and not blank"},
		{"exclude", newStringList(&d.ExcludedColumns), "columns to omit from inserts; their fields are discarded"},
		{"max-record-size", newByteSize(&d.MaxRecordSize), "dead-letter any larger record"},
	}...)
}

// Encoding is the format of a route's records, and the source of their schemas.
type Encoding struct {
	Format   decode.Format
	Envelope decode.Unwrap
	// SchemaFile is the path of the schema of records that have no schema id.
	SchemaFile string
	// Message is the name of a Protobuf message in SchemaFile.
	Message  string
	Registry registry.Config
}

// DefaultEncoding returns plain JSON, which needs no file and no registry.
func DefaultEncoding() Encoding {
	return Encoding{
		Format:   decode.JSON,
		Envelope: decode.NoEnvelope,
		Registry: registry.Config{
			Password: secret.Source{Flag: "--schema-registry-password"},
			Token:    secret.Source{Flag: "--schema-registry-token"},
			TLS:      secret.TLS{Flag: "--schema-registry"},
		},
	}
}

func (e *Encoding) settings() []Setting {
	return slices.Concat(
		[]Setting{
			{"format", NewChoice(&e.Format, decode.JSON, decode.Avro, decode.Protobuf), "format of the records"},
			{"unwrap", NewChoice(&e.Envelope, decode.NoEnvelope, decode.Connect, decode.CloudEvents, decode.Debezium),
				"envelope around each record's row"},
			{"schema", NewString(&e.SchemaFile), "`FILE` with the schema of records that have no schema id: an .avsc, or a Protobuf descriptor set"},
			{"message", NewString(&e.Message), "`NAME` of the Protobuf message in --schema, if it has several"},
			{"schema-registry", NewString(&e.Registry.URL), "`URL` of a registry with Confluent's API, or several separated by commas"},
			{"schema-registry-user", NewString(&e.Registry.User), "`USER` or API key for the registry"},
		},
		newSecretSettings(&e.Registry.Password, "`PASSWORD` or API secret for the registry"),
		newSecretSettings(&e.Registry.Token, "bearer `TOKEN` for the registry"),
		newTLSSettings(&e.Registry.TLS),
	)
}

// BuildOptions validates the settings and reads the files that they name. It leaves MaxRowsSize to the memory budget.
// embeddedSchema is the schema that the input contains, as an Avro container file does, or nil. SchemaFile replaces it.
func (d *Decoding) BuildOptions(embeddedSchema []byte) (decode.Options, error) {
	return d.buildOptions(embeddedSchema, registryClients{})
}

func (d *Decoding) buildOptions(embeddedSchema []byte, clients registryClients) (decode.Options, error) {
	encoding := d.Encoding
	if err := encoding.validate(embeddedSchema != nil); err != nil {
		return decode.Options{}, err
	}
	options := decode.Options{
		Map:           d.ColumnPaths,
		Units:         d.TimeUnits,
		Require:       d.RequiredColumns,
		Exclude:       d.ExcludedColumns,
		MaxRecordSize: int(d.MaxRecordSize),
		Format:        encoding.Format,
		Unwrap:        encoding.Envelope,
		SchemaFile:    embeddedSchema,
		Message:       encoding.Message,
	}
	if encoding.Registry.URL != "" {
		client, err := clients.getOrCreate(encoding.Registry)
		if err != nil {
			return decode.Options{}, err
		}
		options.Schemas = client
	}
	if encoding.SchemaFile != "" {
		schema, err := readSchemaFile(encoding.SchemaFile)
		if err != nil {
			return decode.Options{}, fmt.Errorf("--schema: %w", err)
		}
		options.SchemaFile = schema
	}
	return options, nil
}

// registryClients lets routes with equal registry settings share a client, and thus its connections and its cache.
type registryClients map[registry.Config]*registry.Client

func (clients registryClients) getOrCreate(settings registry.Config) (*registry.Client, error) {
	if client, exists := clients[settings]; exists {
		return client, nil
	}
	if err := cmp.Or(validateSecret(settings.Password), validateSecret(settings.Token)); err != nil {
		return nil, err
	}
	client, err := registry.New(settings)
	if err != nil {
		return nil, err
	}
	clients[settings] = client
	return client, nil
}

func readSchemaFile(path string) ([]byte, error) {
	const maxBytes = 4 * mebibyte
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	schema, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(schema) > maxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxBytes/mebibyte)
	}
	return schema, err
}
