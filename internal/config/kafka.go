package config

import (
	"errors"
	"slices"

	"loader/internal/kafka"
	"loader/internal/secret"
)

// Kafka is the settings of the connections to Kafka.
type Kafka struct {
	Brokers []string
	// UseTLS is nil if the other settings decide.
	UseTLS *bool
	TLS    secret.TLS
	SASL   SASL
}

func newKafka() Kafka { return Kafka{TLS: secret.TLS{Flag: "--kafka"}, SASL: newSASL()} }

// Settings returns the settings of k's fields.
func (k *Kafka) Settings() []Setting {
	return slices.Concat(
		[]Setting{
			{"brokers", newStringList(&k.Brokers), "Kafka brokers, as host:port,..."},
			{"kafka-tls", newOptionalBool(&k.UseTLS), "use TLS; implied by --kafka-sasl, --kafka-ca and --kafka-cert, unless set to false"},
		},
		newTLSSettings(&k.TLS),
		k.SASL.settings(),
	)
}

// BuildCluster validates the settings and the files that they name. It does not connect.
func (k *Kafka) BuildCluster() (kafka.Cluster, error) {
	if err := validateBrokers(k.Brokers); err != nil {
		return kafka.Cluster{}, err
	}
	sasl, err := k.SASL.build()
	if err != nil {
		return kafka.Cluster{}, err
	}
	// Credentials are sent in plaintext only if --kafka-tls=false is explicit.
	useTLS := k.TLS.IsSet() || sasl != nil
	if k.UseTLS != nil {
		useTLS = *k.UseTLS
	}
	if !useTLS && k.TLS.IsSet() {
		return kafka.Cluster{}, errors.New("--kafka-tls=false contradicts --kafka-ca, --kafka-cert, --kafka-key and --kafka-skip-host-check")
	}
	cluster := kafka.Cluster{Brokers: k.Brokers, SASL: sasl}
	if useTLS {
		cluster.TLS = new(k.TLS)
	}
	return cluster, validateTLS(k.TLS)
}
