package secret

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
)

// TLS names PEM files. CA replaces the system's roots; Cert and Key identify the client.
type TLS struct {
	CA, Cert, Key string
	// AnyHost accepts a certificate from CA whatever host it names.
	AnyHost bool
	// Flag is, for error messages, the prefix of the flags, such as "--kafka" for --kafka-ca.
	Flag string
}

// IsSet reports whether any setting that requires TLS is present.
func (t TLS) IsSet() bool { return t != TLS{Flag: t.Flag} }

func (t TLS) formatFlag(suffix string) string { return formatFlagName(t.Flag, suffix) }

// Config reads the files. Call it for each connection.
func (t TLS) Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		text, err := readFile(t.formatFlag("-ca"), t.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(text)) {
			return nil, NewAccessError("%s contains no PEM certificate; convert a JKS, PKCS #12 or DER file first", t.formatFlag("-ca"))
		}
	}
	if t.AnyHost {
		if t.CA == "" {
			return nil, NewAccessError("%s needs %s, since anyone can get a public certificate for some host",
				t.formatFlag("-skip-host-check"), t.formatFlag("-ca"))
		}
		config.InsecureSkipVerify, config.VerifyConnection = true, newChainVerifier(config.RootCAs)
	}
	if t.Cert != "" || t.Key != "" {
		pair, err := t.loadKeyPair()
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func newChainVerifier(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}

func (t TLS) loadKeyPair() (pair tls.Certificate, err error) {
	certFlag, keyFlag := t.formatFlag("-cert"), t.formatFlag("-key")
	if t.Cert == "" {
		return pair, NewAccessError("%s needs %s", keyFlag, certFlag)
	}
	cert, err := readFile(certFlag, t.Cert)
	key := cert
	if err == nil && t.Key != "" {
		key, err = readFile(keyFlag, t.Key)
	}
	if err != nil {
		return pair, err
	}
	pair, err = tls.X509KeyPair([]byte(cert), []byte(key))
	switch {
	case err != nil && strings.Contains(key, "ENCRYPTED"):
		return pair, NewAccessError("%s is encrypted; write it without a passphrase with `openssl pkey`", keyFlag)
	case err != nil:
		return pair, NewAccessError("%s and %s must be a PEM certificate and its key (%w)", certFlag, keyFlag, err)
	}
	return pair, nil
}

// ErrNoHandshake reports a port that accepted the connection but did not complete a TLS handshake. It
// may be a plaintext port, or a proxy whose server is down.
var ErrNoHandshake = errors.New("no TLS handshake")

// Dial connects to a host and port, and verifies the certificate against that host.
func (t TLS) Dial(ctx context.Context, address string) (net.Conn, error) {
	config, err := t.Config()
	if err != nil {
		return nil, err
	}
	tcpConn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	config.ServerName, _, _ = net.SplitHostPort(address) // The dialer has validated address.
	conn := tls.Client(tcpConn, config)
	err = conn.HandshakeContext(ctx)
	if err == nil {
		return conn, nil
	}
	_ = tcpConn.Close() // Nothing was sent on it.
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no response") // A client library would treat the deadline as its caller's, and drop the cause.
	}
	return nil, cmp.Or(t.ClassifyHandshakeError(err), fmt.Errorf("%w: %w", ErrNoHandshake, err))
}

// ClassifyHandshakeError annotates an error from either peer's rejection of the other's certificate, and
// returns nil for any other. In TLS 1.3 the server's rejection arrives only after Dial.
func (t TLS) ClassifyHandshakeError(err error) error {
	if verifyErr, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		hint := "renew it, or correct this machine's clock"
		if _, ok := errors.AsType[x509.HostnameError](err); ok {
			hint = "connect by a name that it lists"
		} else if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); !ok || invalid.Reason != x509.Expired {
			hint = "give the CA that signed it in " + t.formatFlag("-ca")
		}
		return WrapAccessError(err, "the server's certificate is not accepted (%w); %s", verifyErr.Err, hint)
	}
	// The type of an alert is private. These are the ones that servers send about a client's certificate.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		text := alert.Err.Error()
		if strings.Contains(text, "certificate") || strings.Contains(text, "handshake failure") {
			return WrapAccessError(err, "the server refused the connection (%s); give a current client certificate that it trusts in %s and %s",
				text, t.formatFlag("-cert"), t.formatFlag("-key"))
		}
	}
	return nil
}
