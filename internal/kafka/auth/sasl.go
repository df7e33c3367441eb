// Package auth has the SASL mechanisms for Kafka.
package auth

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"loader/internal/secret"
)

// SASLConfig is a SASL mechanism with its credentials, which it reads again for each connection.
// It is safe for concurrent use.
type SASLConfig struct {
	Mechanism sasl.Mechanism
	// FailureHint names the settings to check after an authentication failure.
	FailureHint string
}

// Password is a user's credentials for PLAIN or SCRAM.
type Password struct {
	User   string
	Secret secret.Source
}

// Plain authenticates with PLAIN.
func (p Password) Plain() *SASLConfig {
	return p.newSASLConfig(plain.Plain(func(context.Context) (plain.Auth, error) {
		password, err := p.Secret.Read()
		return plain.Auth{User: p.User, Pass: password}, err
	}))
}

// SCRAM256 authenticates with SCRAM-SHA-256.
func (p Password) SCRAM256() *SASLConfig {
	return p.newSASLConfig(scram.Sha256(p.readSCRAMCredentials))
}

// SCRAM512 authenticates with SCRAM-SHA-512.
func (p Password) SCRAM512() *SASLConfig {
	return p.newSASLConfig(scram.Sha512(p.readSCRAMCredentials))
}

func (p Password) readSCRAMCredentials(context.Context) (scram.Auth, error) {
	password, err := p.Secret.Read()
	return scram.Auth{User: p.User, Pass: password}, err
}

func (p Password) newSASLConfig(mechanism sasl.Mechanism) *SASLConfig {
	return &SASLConfig{Mechanism: mechanism, FailureHint: fmt.Sprintf("--kafka-user (%q) and its password", p.User)}
}
