package clickhouse

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/ClickHouse/ch-go"

	"loader/internal/secret"
)

func newCredentials(password string) Credentials {
	return Credentials{Password: secret.Source{Text: password}}
}

func TestParseAddress(t *testing.T) {
	for text, expected := range map[string]Address{
		"clickhouse://db":                     {Hosts: []string{"db:9000"}, Database: "default", User: "default"},
		" ClickHouse://db/app/?secure=TRUE\n": {Hosts: []string{"db:9440"}, Database: "app", User: "default", secure: true},
		"clickhouse://u:p%2F%3F@a:1, b:2/x%20y": {
			Hosts: []string{"a:1", "b:2"}, Database: "x y", User: "u", credentials: newCredentials("p/?"),
		},
		"clickhouse://u:p@s:s@[::1]:1,[::2]/x": {
			Hosts: []string{"[::1]:1", "[::2]:9000"}, Database: "x", User: "u", credentials: newCredentials("p@s:s"),
		},
		"clickhouse://u@db?compress=ZSTD": {Hosts: []string{"db:9000"}, Database: "default", User: "u", compression: "zstd"},
	} {
		if actual, err := newCredentials("").Address(text); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("Address(%q) = %#v, %v; expected %#v", text, actual, err, expected)
		}
	}
}

func TestInvalidAddressIsRejectedAndNotQuoted(t *testing.T) {
	for _, text := range []string{
		"", "db:9000", "https://u:s3cret@db", "clickhouse://", "clickhouse://u:s3cret",
		"clickhouse://u:s3cret:db:9000/x", "clickhouse://db:99999", "clickhouse://a,,b",
		"clickhouse://u:s3cret/x@db", "clickhouse://u:s3cret#x@db", "clickhouse://u:s3cret%@db", "clickhouse://db?password=s3cret",
		"clickhouse://db?secure=maybe", "clickhouse://db?compress=gzip", "clickhouse://db?secure=true;compress=lz4",
		"clickhouse://db?secure=false&secure=true", "clickhouse://db/a#b?secure=true", "clickhouse://db/a&secure=true",
		"clickhouse://db/a;password=s3cret",
	} {
		if actual, err := newCredentials("").Address(text); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("Address(%q) = %v, %v", text, actual, err)
		}
	}
}

func TestSeparatePasswordOverridesURLAndIsNotPrinted(t *testing.T) {
	a, err := newCredentials("s3cret").Address("clickhouse://u:old@db/x")
	if err != nil || a.credentials != newCredentials("s3cret") {
		t.Fatalf("parsed as %#v, %v", a, err)
	}
	if actual := fmt.Sprintf("%+v", a); actual != "clickhouse://u@db:9000/x" {
		t.Errorf("printed as %s", actual)
	}
}

func TestCertificateEnablesTLS(t *testing.T) {
	c := Credentials{TLS: secret.TLS{CA: "ca.pem"}}
	if a, err := c.Address("clickhouse://db"); err != nil || !a.secure || a.Hosts[0] != "db:9440" {
		t.Errorf("parsed as %#v, %v", a, err)
	}
	if a, err := c.Address("clickhouse://db?secure=false"); err == nil {
		t.Errorf("secure=false was accepted, as %#v", a)
	}
}

func TestCompressionDefaultsToLZ4ExceptOnLoopback(t *testing.T) {
	for rest, expected := range map[string]ch.Compression{
		"localhost": ch.CompressionDisabled, "127.0.0.1": ch.CompressionDisabled, "[::1]": ch.CompressionDisabled,
		"db":               ch.CompressionLZ4,
		"db?compress=none": ch.CompressionDisabled, "localhost?compress=lz4": ch.CompressionLZ4, "db?compress=zstd": ch.CompressionZSTD,
	} {
		a, err := Credentials{}.Address("clickhouse://" + rest)
		if err != nil {
			t.Fatal(err)
		}
		if actual := a.selectCompression(a.Hosts[0]); actual != expected {
			t.Errorf("%s: %v, expected %v", rest, actual, expected)
		}
	}
}

func TestResolveClusterAddress(t *testing.T) {
	a, err := Credentials{}.Address("clickhouse://seed.example/app?secure=true")
	if err != nil {
		t.Fatal(err)
	}
	if err := a.SetAliases(map[string]string{"CH-1": "one.example", "ch-2:9001": "[::1]:7"}); err != nil {
		t.Fatal(err)
	}
	for hostPort, expected := range map[[2]string]string{
		{"ch-1", "9000"}: "one.example:9440", {"ch-2", "9001"}: "[::1]:7", {"ch-2", "9000"}: "ch-2:9440",
		{"localhost", "9000"}: "seed.example:9440", {"ch-3", "9441"}: "ch-3:9441",
	} {
		if actual := a.ResolveClusterAddress(hostPort[0], hostPort[1]); actual != expected {
			t.Errorf("%v: actual %s, expected %s", hostPort, actual, expected)
		}
	}
	if a.SetAliases(map[string]string{"ch-1": "clickhouse://user:secret@host"}) == nil {
		t.Error("a URL was accepted as an address")
	}
}
