package security

import (
	"crypto/tls"
	"os"
	"slices"
	"testing"
	"time"

	"loader/internal/testkit"
)

// tlsFixture puts one server behind a TLS listener. It returns a route, and a function that builds the flags for an address.
type tlsFixture func(t *testing.T, listener *tlsListener) (*route, func(address string) []string)

func runForEachServer(t *testing.T, test func(t *testing.T, flag string, newFixture tlsFixture)) {
	t.Parallel()
	for server, newFixture := range map[string]tlsFixture{
		"kafka": func(t *testing.T, listener *tlsListener) (*route, func(string) []string) {
			return newRoute(t, listener.buildKafkaOptions(nil)...), func(address string) []string { return []string{"--brokers", address} }
		},
		"clickhouse": func(t *testing.T, listener *tlsListener) (*route, func(string) []string) {
			r := newRoute(t)
			listener.forwardTo(r.SQL.Addr())
			return r, func(address string) []string { return []string{"--clickhouse", r.SQL.WithAddress(address).URL()} }
		},
	} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			test(t, "--"+server, newFixture)
		})
	}
}

func TestCertificatesAreRotated(t *testing.T) {
	runForEachServer(t, func(t *testing.T, flag string, newFixture tlsFixture) {
		old, next := newCA(t), newCA(t)
		listener, client := newTLSListener(t, old.newServerConfig(t, true)), old.issueCertificate(t, "loader", time.Hour)
		r, buildAddressFlags := newFixture(t, listener)
		ca, cert, key := writeFile(t, old.cert), writeFile(t, client.cert), writeFile(t, client.key)
		p := r.startRun(append(buildAddressFlags(listener.Addr().String()), flag+"-ca", ca, flag+"-cert", cert, flag+"-key", key)...)
		r.produceRecordPair()
		r.assertLoaded()

		testkit.Must(t, os.Remove(ca))
		listener.reconfigure(next.newServerConfig(t, true))
		r.produceRecordPair()
		p.waitForReason("access: ", flag+"-ca must name a file")
		client = next.issueCertificate(t, "loader", time.Hour)
		replaceFile(t, cert, client.cert)
		replaceFile(t, key, client.key)
		replaceFile(t, ca, next.cert)
		r.assertLoaded()
		p.stopAndCheck()
	})
}

func TestCertificatesAreVerified(t *testing.T) {
	runForEachServer(t, func(t *testing.T, flag string, newFixture tlsFixture) {
		ca, otherCA := newCA(t), newCA(t)
		mutual, tls12, expired := ca.newServerConfig(t, true), ca.newServerConfig(t, true), ca.newServerConfig(t, false)
		tls12.MaxVersion, expired.Certificates = tls.VersionTLS12, []tls.Certificate{ca.issueCertificate(t, "server", -time.Hour).pair}
		listener := newTLSListener(t, mutual)
		r, buildAddressFlags := newFixture(t, listener)
		address, localhostFlags := buildAddressFlags(listener.Addr().String()), buildAddressFlags(toLocalhost(listener.Addr().String()))
		buildCAFlags := func(ca identity) []string { return []string{flag + "-ca", writeFile(t, ca.cert)} }
		buildCertFlags := func(id identity) []string { return []string{flag + "-cert", writeFile(t, id.key+id.cert)} }
		caFlags, certFlags, anyHost := buildCAFlags(ca), buildCertFlags(ca.issueCertificate(t, "loader", time.Hour)),
			[]string{flag + "-skip-host-check"}
		for name, c := range map[string]struct {
			server *tls.Config
			flags  [][]string
			parts  []string
		}{
			"system's roots": {mutual, [][]string{address, certFlags}, []string{"unknown authority", flag + "-ca"}},
			"another CA": {mutual, [][]string{address, certFlags, buildCAFlags(otherCA)},
				[]string{"unknown authority", flag + "-ca"}},
			"another CA, any host": {mutual, [][]string{localhostFlags, certFlags, buildCAFlags(otherCA), anyHost},
				[]string{"unknown authority"}},
			"another host": {mutual, [][]string{localhostFlags, certFlags, caFlags},
				[]string{"localhost", "a name that it lists"}},
			"expired":          {expired, [][]string{address, caFlags}, []string{"expired", "renew"}},
			"no certificate":   {mutual, [][]string{address, caFlags}, []string{"refused", flag + "-cert"}},
			"none, in TLS 1.2": {tls12, [][]string{address, caFlags}, []string{"refused", flag + "-cert"}},
			"client certificate from another CA": {mutual,
				[][]string{address, caFlags, buildCertFlags(otherCA.issueCertificate(t, "loader", time.Hour))}, []string{"refused", flag + "-cert"}},
			"expired client certificate": {mutual,
				[][]string{address, caFlags, buildCertFlags(ca.issueCertificate(t, "loader", -time.Hour))}, []string{"expired", flag + "-cert"}},
		} {
			t.Run(name, func(t *testing.T) {
				listener.reconfigure(c.server)
				assertFailure(t, r.RunLoader(append([]string{"run"}, slices.Concat(c.flags...)...)...), 1, c.parts...)
			})
		}
		listener.reconfigure(tls12)
		r.MustRunLoader(slices.Concat([]string{"verify"}, localhostFlags, caFlags, certFlags, anyHost)...)
	})
}

func TestTLSMismatchIsReported(t *testing.T) {
	t.Parallel()
	r, ca := newRoute(t), newCA(t)
	for name, c := range map[string]struct {
		flags []string
		part  string
	}{
		"TLS to plain Kafka":      {[]string{"--kafka-tls"}, "--kafka-tls=false"},
		"TLS to plain ClickHouse": {[]string{"--clickhouse-ca", writeFile(t, ca.cert)}, "not a plaintext one"},
		"plain to TLS Kafka": {[]string{"--brokers", newTLSListener(t, ca.newServerConfig(t, false)).forwardTo(r.Brokers[0])},
			"requires TLS (--kafka-tls)"},
		"plain to TLS ClickHouse": {[]string{"--clickhouse",
			r.SQL.WithAddress(newTLSListener(t, ca.newServerConfig(t, false)).forwardTo(r.SQL.Addr())).URL()}, "?secure=true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertFailure(t, r.RunLoader(append([]string{"verify"}, c.flags...)...), 1, c.part)
		})
	}
}
