package main

import (
	"strings"
	"testing"
)

func TestRedactPasswords(t *testing.T) {
	for text, expected := range map[string]string{
		`unknown command "clickhouse://u:p@h:1/d"`:     `unknown command "clickhouse://u:***@h:1/d"`,
		"clickhouse://:a@b/c:d@h":                      "clickhouse://:***@h",
		"clickhouse://me@corp:p@h":                     "clickhouse://me@corp:***@h",
		`"clickhouse://u:two words@h" for "x"`:         `"clickhouse://u:***@h" for "x"`,
		`"http://h/?Password=p&user=u"`:                `"http://h/?Password=***&user=u"`,
		"clickhouse://u@h:9000/d":                      "clickhouse://u@h:9000/d",
		"expected clickhouse://[user[:password]@]host": "expected clickhouse://[user[:password]@]host",
	} {
		if got := redactPasswords(text); got != expected {
			t.Errorf("%s became %s, expected %s", text, got, expected)
		}
	}
}

func TestMalformedSecretFlagIsRedacted(t *testing.T) {
	for _, args := range [][]string{
		{"--kafka-password s3cret"}, {"--kafka-token:s3cret"}, {"-kafka-token=a s3cret"}, {"---clickhouse-password=a&s3cret"},
		{"--kafka-oauth-client-secret=a", "s3cret"}, {"--kafka-user", "--kafka-password", "s3cret"},
		{"--kafka-sasl", "--kafka-token=s3cret"}, {"--topic", "--schema-registry-token=s3cret"}, {"kafka-password=s3cret"},
	} {
		assertUsageError(t, append(strings.Fields("status --table=t"+unreachableServers), args...), "")
	}
}
