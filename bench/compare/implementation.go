package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loader/internal/devstack"
	"loader/internal/workload"
)

// The names of the implementations that the reports use in ratios.
const (
	loaderName    = "loader"
	referenceName = "reference"
	engineName    = "engine"
	extractName   = "extract"
)

// implementationNames lists the names in allImplementations.
const implementationNames = "loader,typed,engine,extract,baseline"

// implementation is one method of loading a topic into a table.
type implementation struct {
	name string
	// title labels the report row. The report replaces FORMAT with the engine's name for the workload's format.
	title string
	// supports is nil if the implementation supports every workload.
	supports func(workload.Workload) bool
	// rewritesJSON is set if the stored payload_json is equivalent to the original but not byte-identical.
	rewritesJSON bool
	// load returns once the group has committed the whole topic. The Usage of the result is zero
	// if the implementation runs inside the server.
	load func(context.Context, *run) (devstack.Measurement, error)
}

// These variables are read-only.
var (
	loaderImplementation = implementation{
		name: loaderName, title: "loader",
		load: func(ctx context.Context, r *run) (devstack.Measurement, error) {
			return runLoader(ctx, r, r.binaries.Loader())
		},
	}
	referenceImplementation = implementation{
		name: referenceName, title: "reference loader",
		load: func(ctx context.Context, r *run) (devstack.Measurement, error) {
			return runLoader(ctx, r, r.options.referencePath)
		},
	}
	allImplementations = []implementation{
		loaderImplementation,
		{name: "typed", title: "Kafka engine, FORMAT, the table's column types", load: targetTypesMode.load},
		{name: engineName, title: "Kafka engine, FORMAT, best column types", load: stringTypesMode.load},
		{
			name: extractName, title: "Kafka engine, JSONExtract (no validation, rewrites nested JSON)",
			supports:     func(w workload.Workload) bool { return w.PoisonRate == 0 && w.Schema == "" },
			rewritesJSON: true,
			load:         jsonExtractMode.load,
		},
		{
			name: "baseline", title: "encoding/json + clickhouse-go",
			// The baseline has JSON structs only for the built-in tables.
			supports: func(w workload.Workload) bool { return w.DDL == "" && w.Schema == "" },
			load: func(ctx context.Context, r *run) (devstack.Measurement, error) {
				return r.target.RunConsumer(ctx, r.binaries.Baseline(), r.topic.RouteFlags(r.sql, r.group)...)
			},
		},
	}
)

func runLoader(ctx context.Context, r *run, binary string) (devstack.Measurement, error) {
	args := slices.Concat([]string{"run"}, r.topic.RouteFlags(r.sql, r.group), strings.Fields(r.options.loaderFlags))
	return r.target.RunConsumer(ctx, binary, args...)
}

func findImplementation(name string) (implementation, error) {
	index := indexByName(allImplementations, name)
	if index < 0 {
		return implementation{}, fmt.Errorf("unknown implementation %q: expected one of %s", name, implementationNames)
	}
	return allImplementations[index], nil
}

func indexByName(implementations []implementation, name string) int {
	return slices.IndexFunc(implementations, func(i implementation) bool { return i.name == name })
}
