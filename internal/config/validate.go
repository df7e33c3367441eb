package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"loader/internal/decode"
	"loader/internal/delivery"
	"loader/internal/kafka/auth"
	"loader/internal/secret"
)

var (
	topicPattern = regexp.MustCompile(`^[\w.-]{1,249}$`)
	// extensionPattern is the grammar of RFC 7628.
	extensionPattern = regexp.MustCompile(`^[A-Za-z]+=[ -~]+$`)
)

func (r *Route) validate() error {
	switch {
	case r.Topic == "":
		return errors.New("--topic is required")
	case r.Table == "":
		return errors.New("--table is required")
	case !topicPattern.MatchString(r.Topic):
		return fmt.Errorf("--topic %q: expected one name, of letters, digits, '.', '_' and '-'; for several topics, use --config", r.Topic)
	case r.DLQTopic != "" && !topicPattern.MatchString(r.DLQTopic):
		return fmt.Errorf("--dlq-topic %q: expected a name of letters, digits, '.', '_' and '-'", r.DLQTopic)
	case r.DLQTopic == r.Topic:
		return errors.New("--dlq-topic must differ from --topic")
	}
	return r.Loading.validate()
}

func (l *Loading) validate() error {
	switch {
	case l.SessionTimeout < time.Second:
		return errors.New("--session-timeout must be at least 1s")
	case l.FlushInterval <= 0 || l.InsertTimeout <= 0 || l.BatchRows <= 0 || l.MaxConsecutiveFailures < 0:
		return errors.New("--flush-interval, --insert-timeout and --batch-rows must be positive, and --max-dead-streak not negative")
	case l.MaxInflightInserts < 1 || l.MaxInflightInserts > delivery.MaxIntents:
		return fmt.Errorf("--inserts must be between 1 and %d", delivery.MaxIntents)
	}
	return nil
}

func (e *Encoding) validate(hasEmbeddedSchema bool) error {
	hasSchema := e.Registry.URL != "" || e.SchemaFile != "" || hasEmbeddedSchema
	switch {
	case e.SchemaFile != "" && e.Format == decode.JSON:
		return errors.New("--schema needs --format avro or --format protobuf")
	case e.Message != "" && (e.Format != decode.Protobuf || e.SchemaFile == ""):
		return errors.New("--message needs --format protobuf and --schema; a record from a registry names its own message")
	case !hasSchema && e.Format != decode.JSON:
		return fmt.Errorf("--format %s needs --schema-registry, or --schema for records that name no schema", e.Format)
	}
	return nil
}

// validateBrokers accepts host and host:port. The error omits an invalid address, which may contain a password.
func validateBrokers(brokers []string) error {
	if len(brokers) == 0 {
		return errors.New("--brokers is required")
	}
	for _, broker := range brokers {
		if strings.ContainsAny(broker, "/@; ") || hasInvalidPort(broker) {
			return errors.New("--brokers takes host:port,..., with no scheme or user")
		}
	}
	return nil
}

func hasInvalidPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err != nil
}

// validateSecret detects at startup what would make every connection fail.
func validateSecret(source secret.Source) error {
	if source.Text != "" && source.File != "" {
		return fmt.Errorf("give %[1]s or %[1]s-file, not both", source.Flag)
	}
	_, err := source.Read()
	return err
}

func validateTLS(tls secret.TLS) error {
	_, err := tls.Config()
	return err
}

// validateExtensions is needed because a broker reports a malformed extension as an invalid token.
func validateExtensions(extensions map[string]string) error {
	for name, value := range extensions {
		if name == "auth" || !extensionPattern.MatchString(name+"="+value) {
			return errors.New("--kafka-oauth-extensions takes NAME=VALUE,..., where NAME has only letters, as in logicalCluster, and is not auth")
		}
	}
	return nil
}

func validateOAuthClient(client auth.OAuthClient) error {
	if client.URL == "" || client.ID == "" || !client.Secret.IsSet() {
		return errors.New("an OAuth client needs --kafka-oauth-url, --kafka-oauth-client-id, " +
			"and --kafka-oauth-client-secret or --kafka-oauth-client-secret-file")
	}
	if !isValidTokenURL(client.URL, client.TLS) {
		return errors.New("--kafka-oauth-url takes an https URL with no user in it; http is only for loopback, and without --kafka-oauth-ca")
	}
	return cmp.Or(validateSecret(client.Secret), validateTLS(client.TLS))
}

func isValidTokenURL(text string, tls secret.TLS) bool {
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.User != nil || endpoint.Host == "" {
		return false
	}
	ip, _ := netip.ParseAddr(endpoint.Hostname()) // The zero address is not a loopback address.
	isLoopback := ip.IsLoopback() || endpoint.Hostname() == "localhost"
	return endpoint.Scheme == "https" || endpoint.Scheme == "http" && isLoopback && !tls.IsSet()
}
