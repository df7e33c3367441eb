package security

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"loader/internal/devstack"
)

// avroRecord is {"id": 1} under the schema that startRegistry registers.
const avroRecord = "\x00\x00\x00\x00\x01\x02"

func startRegistry(t *testing.T, config *tls.Config, options ...srfake.Option) *devstack.Registry {
	r := devstack.StartRegistry(config, options...)
	t.Cleanup(r.Close)
	r.SeedSchema("t-value", 1, 1, sr.Schema{Schema: `{"type": "record", "name": "R", "fields": [{"name": "id", "type": "int"}]}`})
	return r
}

func TestRegistryCredentialFilesAreReloaded(t *testing.T) {
	t.Parallel()
	r, ca, other := newRoute(t), newCA(t), newCA(t)
	registry := startRegistry(t, ca.newServerConfig(t, true), srfake.WithAuth("Bearer new-"+secretMarker))
	client, expired := ca.issueCertificate(t, "loader", time.Hour), ca.issueCertificate(t, "loader", -time.Hour)
	caFile, certFile, tokenFile := writeFile(t, other.cert), writeFile(t, expired.cert+expired.key), writeFile(t, "old-"+secretMarker)
	r.Produce(r.Topic, 0, avroRecord)
	s := r.startRun("--format", "avro", "--schema-registry", registry.URL(),
		"--schema-registry-ca", caFile, "--schema-registry-cert", certFile, "--schema-registry-token-file", tokenFile)
	s.waitForReason("schema_registry", "--schema-registry-ca")
	replaceFile(t, caFile, ca.cert)
	s.waitForReason("schema_registry", "--schema-registry-cert")
	replaceFile(t, certFile, client.cert+client.key)
	s.waitForReason("schema_registry", "--schema-registry-token")
	replaceFile(t, tokenFile, "new-"+secretMarker+"\n")
	r.WaitForDrain()
	s.stopAndCheck()
	if r.CountRows() != 1 || len(r.ConsumeDeadLetters()) > 0 {
		t.Error("expected one row and no dead letter")
	}
}

func TestRegistryPasswordIsRedacted(t *testing.T) {
	t.Parallel()
	r, ca := newRoute(t), newCA(t)
	registry := startRegistry(t, ca.newServerConfig(t, false), srfake.WithAuth("Basic a2V5OnMzY3JldA==")) // key:s3cret
	buildURL := func(login string) string { return strings.Replace(registry.URL(), "//", "//"+login+"@", 1) }
	r.Produce(r.Topic, 0, avroRecord)
	r.Environ = append(r.Environ, "LOADER_FORMAT=avro", "LOADER_SCHEMA_REGISTRY_CA="+writeFile(t, ca.cert))
	assertFailure(t, r.RunLoader("verify", "--schema-registry", buildURL("key:wrong/"+secretMarker)), 1, "403", "--schema-registry-user")
	assertFailure(t, r.RunLoader("verify", "--schema-registry", "https://"+toLocalhost(strings.TrimPrefix(registry.URL(), "https://"))),
		1, "a name that it lists")
	for _, flags := range [][]string{
		{"--schema-registry", buildURL("key:" + secretMarker)},
		{"--schema-registry", registry.URL(), "--schema-registry-user", "key", "--schema-registry-password", secretMarker},
	} {
		// The record is missing, so verify prints a command with the route's flags.
		result := r.RunLoader(append([]string{"verify"}, flags...)...)
		assertNoSecret(t, result.Stdout+result.Stderr)
		if result.ExitCode != 3 || !strings.Contains(result.Stdout, "loader backfill") {
			t.Errorf("exit code %d and %s", result.ExitCode, result.Stdout)
		}
	}
	r.Environ = append(r.Environ, "LOADER_SCHEMA_REGISTRY="+buildURL("key:"+secretMarker), "LOADER_SCHEMA_REGISTRY_PASSWORD="+secretMarker)
	assertNoSecret(t, r.MustRunLoader("run", "--help").Stdout)
}

func TestRegistryRedirectReceivesNoClientCertificate(t *testing.T) {
	t.Parallel()
	r, ca := newRoute(t), newCA(t)
	redirecting, redirectTarget, client := startRegistry(t, ca.newServerConfig(t, true)),
		startRegistry(t, ca.newServerConfig(t, true)), ca.issueCertificate(t, "loader", time.Hour)
	redirecting.SetHandler(http.RedirectHandler(redirectTarget.URL()+"/schemas/ids/1", http.StatusFound))
	r.Produce(r.Topic, 0, avroRecord)
	assertFailure(t, r.RunLoader("verify", "--format", "avro", "--schema-registry", redirecting.URL(),
		"--schema-registry-ca", writeFile(t, ca.cert), "--schema-registry-cert", writeFile(t, client.cert+client.key)), 1, redirectTarget.URL())
	if len(redirecting.RequestPaths()) != 1 || len(redirectTarget.RequestPaths()) != 0 {
		t.Errorf("the servers received %q and %q, expected one request and none", redirecting.RequestPaths(), redirectTarget.RequestPaths())
	}
}
