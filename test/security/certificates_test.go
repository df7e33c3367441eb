package security

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"loader/internal/testkit"
)

// identity is a certificate for 127.0.0.1 with its key, both in PEM.
type identity struct {
	cert, key string
	pair      tls.Certificate
}

// newCA returns a private certificate authority.
func newCA(t *testing.T) identity { return identity{}.issueCertificate(t, rand.Text(), time.Hour) }

// issueCertificate signs a certificate for a client or a server, which expires after lifetime.
func (ca identity) issueCertificate(t *testing.T, name string, lifetime time.Duration) identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(lifetime), BasicConstraintsValid: true,
	}
	parent, signer := ca.pair.Leaf, ca.pair.PrivateKey
	if parent == nil {
		template.IsCA, parent, signer = true, template, key
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	testkit.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	testkit.Must(t, err)
	id := identity{
		cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}
	id.pair, err = tls.X509KeyPair([]byte(id.cert), []byte(id.key))
	testkit.Must(t, err)
	return id
}

// newServerConfig returns a TLS configuration with a certificate from the CA. If mutual, clients need one too.
func (ca identity) newServerConfig(t *testing.T, mutual bool) *tls.Config {
	config := &tls.Config{Certificates: []tls.Certificate{ca.issueCertificate(t, "server", time.Hour).pair}, ClientCAs: x509.NewCertPool()}
	config.ClientCAs.AddCert(ca.pair.Leaf)
	if mutual {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config
}
