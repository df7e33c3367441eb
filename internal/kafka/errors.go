package kafka

import (
	"cmp"
	"crypto/tls"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/secret"
)

// ErrNoTopic reports a topic that does not exist.
var ErrNoTopic = errors.New("does not exist")

// These are the broker error codes that other packages test for with errors.Is.
var (
	ErrFencedInstanceID         error = kerr.FencedInstanceID
	ErrGroupAuthorizationFailed error = kerr.GroupAuthorizationFailed
	ErrInvalidSessionTimeout    error = kerr.InvalidSessionTimeout
	ErrInvalidTopic             error = kerr.InvalidTopicException
	ErrSASLAuthenticationFailed error = kerr.SaslAuthenticationFailed
)

// isAuthorizationError reports whether the principal lacks an ACL.
func isAuthorizationError(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed) ||
		errors.Is(err, kerr.ClusterAuthorizationFailed)
}

// IsAuthenticationError reports a failure of credentials or certificates, whether or not err is annotated.
func IsAuthenticationError(err error) bool {
	_, isAccessError := errors.AsType[secret.AccessError](err)
	if isAccessError && !isAuthorizationError(err) {
		return true
	}
	return errors.Is(err, kerr.SaslAuthenticationFailed) || secret.TLS{}.ClassifyHandshakeError(err) != nil
}

// AnnotateError adds the settings to check to an error that TLS, SASL or an ACL may have caused. It
// returns any other error unchanged.
func (c *Client) AnnotateError(err error) error {
	return cmp.Or(c.cluster.translateAccessError(err), err)
}

// translateAccessError returns nil unless TLS, SASL or an ACL may have caused err. If the cause is
// certain, the result is a secret.AccessError.
func (c Cluster) translateAccessError(err error) error {
	if err == nil {
		return nil
	}
	if accessErr, ok := errors.AsType[secret.AccessError](err); ok {
		return accessErr
	}
	if c.TLS != nil {
		if handshakeErr := c.TLS.ClassifyHandshakeError(err); handshakeErr != nil {
			return handshakeErr
		}
	}
	_, closedBeforeResponse := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case isAuthorizationError(err):
		return secret.WrapAccessError(err, "%w; give the loader's principal the ACLs in docs/security.md", err)
	case c.SASL != nil && errors.Is(err, kerr.SaslAuthenticationFailed):
		// The broker's error message is omitted, since it can quote a token.
		return secret.WrapAccessError(err, "%s authentication failed; check %s", c.SASL.Mechanism.Name(), c.SASL.FailureHint)
	case c.SASL != nil && errors.Is(err, kerr.UnsupportedSaslMechanism):
		return secret.WrapAccessError(err, "the broker does not offer %s on this port; check --kafka-sasl and the port", c.SASL.Mechanism.Name())
	case errors.Is(err, kerr.IllegalSaslState):
		return secret.WrapAccessError(err, "the broker does not accept SASL on this port; check the port, or omit --kafka-sasl")
	case errors.Is(err, secret.ErrNoHandshake):
		return errors.New("the broker did not complete the TLS handshake; unless it is restarting, the port is a plaintext one: " +
			"check it, or set --kafka-tls=false")
	case c.TLS == nil && strings.Contains(err.Error(), "tls alert record"): // The library's error has no type.
		return secret.WrapAccessError(tls.RecordHeaderError{}, "the port requires TLS; set --kafka-tls")
	case closedBeforeResponse:
		return c.translateClosedConnection()
	}
	return nil
}

// translateClosedConnection names the absent settings that would explain a connection that the broker
// closed before its first response. It returns nil if none is absent.
func (c Cluster) translateClosedConnection() error {
	const prefix = "the broker closed the connection; unless it is restarting, it requires "
	switch {
	case c.TLS == nil && c.SASL == nil:
		return errors.New(prefix + "TLS (--kafka-tls) or SASL (--kafka-sasl)")
	case c.TLS == nil:
		return errors.New(prefix + "TLS (--kafka-tls)")
	case c.SASL == nil:
		return errors.New(prefix + "SASL (--kafka-sasl) or a client certificate (--kafka-cert)")
	}
	return nil
}
