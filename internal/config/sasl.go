package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loader/internal/kafka/auth"
	"loader/internal/secret"
)

// Mechanism is the registered name of a SASL mechanism.
type Mechanism string

// The supported mechanisms.
const (
	Plain       Mechanism = "PLAIN"
	SCRAMSHA256 Mechanism = "SCRAM-SHA-256"
	SCRAMSHA512 Mechanism = "SCRAM-SHA-512"
	OAuthBearer Mechanism = "OAUTHBEARER"
	AWSMSKIAM   Mechanism = "AWS_MSK_IAM"
)

const mechanismNames = string(Plain + ", " + SCRAMSHA256 + ", " + SCRAMSHA512 + ", " + OAuthBearer + " or " + AWSMSKIAM)

// parseMechanism ignores letter case, - and _.
func parseMechanism(text string) (Mechanism, error) {
	for _, mechanism := range []Mechanism{Plain, SCRAMSHA256, SCRAMSHA512, OAuthBearer, AWSMSKIAM} {
		if normalizeKey(string(mechanism)) == normalizeKey(strings.TrimSpace(text)) {
			return mechanism, nil
		}
	}
	return "", errors.New("expected " + mechanismNames)
}

// SASL is the settings of the authentication with Kafka.
type SASL struct {
	// Mechanism is empty for no authentication.
	Mechanism   Mechanism
	Password    auth.Password
	Token       secret.Source
	OAuthClient auth.OAuthClient
	Extensions  map[string]string
}

func newSASL() SASL {
	return SASL{
		Password: auth.Password{Secret: secret.Source{Flag: "--kafka-password"}},
		Token:    secret.Source{Flag: "--kafka-token"},
		OAuthClient: auth.OAuthClient{
			Secret: secret.Source{Flag: "--kafka-oauth-client-secret"},
			TLS:    secret.TLS{Flag: "--kafka-oauth"},
		},
	}
}

func (s *SASL) settings() []Setting {
	client := &s.OAuthClient
	return slices.Concat(
		[]Setting{
			{"kafka-sasl", NewScalar(&s.Mechanism, "MECHANISM", parseMechanism, func(m Mechanism) string { return string(m) }), mechanismNames},
			{"kafka-user", NewString(&s.Password.User), "`USER` for PLAIN and SCRAM"},
		},
		newSecretSettings(&s.Password.Secret, "`PASSWORD` of --kafka-user"),
		newSecretSettings(&s.Token, "`TOKEN` for OAUTHBEARER"),
		[]Setting{
			{"kafka-oauth-url", NewString(&client.URL), "`URL` of the token endpoint for OAUTHBEARER with the client credentials grant"},
			{"kafka-oauth-client-id", NewString(&client.ID), "OAuth client `ID`"},
		},
		newSecretSettings(&client.Secret, "OAuth client `SECRET`"),
		[]Setting{
			{"kafka-oauth-scope", newStringList(&client.Scopes), "OAuth scopes to request"},
			{"kafka-oauth-audience", NewString(&client.Audience), "OAuth `AUDIENCE` to request"},
			{"kafka-oauth-ca", NewString(&client.TLS.CA), "PEM `FILE` of the CAs to trust for --kafka-oauth-url instead of the system's"},
			{"kafka-oauth-extensions", newStringMap(&s.Extensions, "NAME=VALUE"),
				"SASL extensions to send with the token, such as logicalCluster=lkc-abc123"},
		},
	)
}

// build returns nil if there is no mechanism. It rejects settings that the mechanism would not use.
func (s *SASL) build() (*auth.SASLConfig, error) {
	usesPassword := s.Mechanism == Plain || s.Mechanism == SCRAMSHA256 || s.Mechanism == SCRAMSHA512
	hasPasswordSettings := s.Password.User != "" || s.Password.Secret.IsSet()
	hasOAuthSettings := s.Token.IsSet() || s.hasOAuthClient() || len(s.Extensions) > 0
	switch {
	case hasPasswordSettings && !usesPassword:
		return nil, errors.New("--kafka-user and --kafka-password need --kafka-sasl PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	case hasOAuthSettings && s.Mechanism != OAuthBearer:
		return nil, errors.New("--kafka-token and the --kafka-oauth flags need --kafka-sasl OAUTHBEARER")
	case usesPassword:
		return s.buildPasswordMechanism()
	case s.Mechanism == OAuthBearer:
		return s.buildOAuthMechanism()
	case s.Mechanism == AWSMSKIAM:
		return auth.IAM(), nil
	}
	return nil, nil
}

func (s *SASL) hasOAuthClient() bool {
	client := s.OAuthClient
	return cmp.Or(client.URL, client.ID, client.Audience, client.TLS.CA) != "" || len(client.Scopes) > 0 || client.Secret.IsSet()
}

func (s *SASL) buildPasswordMechanism() (*auth.SASLConfig, error) {
	if s.Password.User == "" || !s.Password.Secret.IsSet() {
		return nil, fmt.Errorf("%s needs --kafka-user, and --kafka-password or --kafka-password-file", s.Mechanism)
	}
	if err := validateSecret(s.Password.Secret); err != nil {
		return nil, err
	}
	switch s.Mechanism {
	case SCRAMSHA256:
		return s.Password.SCRAM256(), nil
	case SCRAMSHA512:
		return s.Password.SCRAM512(), nil
	}
	return s.Password.Plain(), nil
}

func (s *SASL) buildOAuthMechanism() (*auth.SASLConfig, error) {
	if s.Token.IsSet() == s.hasOAuthClient() {
		return nil, errors.New(
			"OAUTHBEARER needs either a token (--kafka-token or --kafka-token-file) or a client (--kafka-oauth-url and its flags)")
	}
	if s.Token.IsSet() {
		return auth.Bearer(s.Token, s.Extensions), cmp.Or(validateSecret(s.Token), validateExtensions(s.Extensions))
	}
	return s.OAuthClient.NewSASLConfig(s.Extensions), cmp.Or(validateOAuthClient(s.OAuthClient), validateExtensions(s.Extensions))
}
