package config

import (
	"fmt"
	"testing"

	"loader/internal/clickhouse"
	"loader/internal/pipeline"
)

func buildConfigs(t *testing.T, content string, args ...string) ([]Route, []pipeline.Config, error) {
	t.Helper()
	_, routes, err := loadFile(t, content, args...)
	if err != nil {
		t.Fatal(err)
	}
	configs, err := BuildPipelineConfigs(routes, clickhouse.Address{Database: "app"})
	return routes, configs, err
}

func TestDerivedNamesAndInsertCount(t *testing.T) {
	for content, expected := range map[string]string{
		"{topic: a, table: t, instance-id: pod}":                           "loader.app.t a.dlq pod 2",
		"{topic: a, table: 'db.`t.1`', inserts: 3}":                        "loader.db.t.1 a.dlq  3",
		"{topic: a, table: t, group: g, dlq-topic: d}":                     "g d  2",
		"{topic: a, table: t, inserts: 3, delivery: at-least-once}":        "loader.app.t a.dlq  1",
		"{table: t, instance-id: pod, routes: [{topic: a}, {topic: b}]}":   "loader.app.t a.dlq pod.a 2",
		"{topic: a, routes: [{table: t}, {table: u, instance-id: other}]}": "loader.app.t a.dlq  2",
	} {
		_, configs, err := buildConfigs(t, content)
		if err != nil {
			t.Fatal(err)
		}
		first := configs[0]
		got := fmt.Sprintf("%s %s %s %d", first.Group.Name, first.DLQTopic, first.Group.InstanceID, first.MaxInflightInserts)
		if got != expected {
			t.Errorf("%s: got %q, expected %q", content, got, expected)
		}
	}
}

func TestInvalidAndDuplicateRoutesAreRejected(t *testing.T) {
	for content, expected := range map[string]string{
		"{topic: a, routes: [{table: t}, {table: app.t, group: g}]}":        `two routes have topic "a" and table app.t`,
		"{topic: a, routes: [{table: t}, {table: u, group: loader.app.t}]}": `two routes have topic "a" and group loader.app.t`,
		"{table: t, routes: [{topic: a}, {topic: b, inserts: 0}]}":          "b into t: --inserts must be between 1 and",
		"{table: t}":                                   "--topic is required",
		"{topic: 'a,b', table: t}":                     "expected one name",
		"{topic: a, table: t, dlq-topic: a}":           "--dlq-topic must differ",
		"{topic: a, table: t, session-timeout: 999ms}": "--session-timeout must be at least 1s",
	} {
		_, _, err := buildConfigs(t, content)
		assertErrorContains(t, content, err, expected)
	}
}

func TestRoutesWithEqualRegistrySettingsShareClient(t *testing.T) {
	routes, configs, err := buildConfigs(t, `
schema-registry: https://127.0.0.1:1
schema_registry_user: key
table: t
routes:
  - {topic: a, format: avro, unwrap: debezium, schema-registry: "https://127.0.0.1:2", schema-registry-password: other}
  - {topic: b}
  - {topic: c, format: protobuf}
  - {topic: d, schema-registry-user: another}
`, "--schema-registry-password", "shared")
	if err != nil {
		t.Fatal(err)
	}
	for i, expected := range []string{"avro debezium https://127.0.0.1:2 key other", "json none https://127.0.0.1:1 key shared"} {
		options, registry := configs[i].Decode, routes[i].Decoding.Encoding.Registry
		got := fmt.Sprintf("%s %s %s %s %s", options.Format, options.Unwrap, registry.URL, registry.User, registry.Password.Text)
		if got != expected || options.Schemas == nil {
			t.Errorf("route %d is %s with client %v, expected %s", i, got, options.Schemas, expected)
		}
	}
	for i, expected := range []bool{false, true, true, false} {
		if isShared := configs[i].Decode.Schemas == configs[1].Decode.Schemas; isShared != expected {
			t.Errorf("route %d shares the client of route 1: got %t, expected %t", i, isShared, expected)
		}
	}
}
