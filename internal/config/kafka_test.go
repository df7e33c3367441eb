package config

import (
	"testing"

	"loader/internal/secret"
)

func TestTLSIsImpliedByCredentialsUnlessDisabled(t *testing.T) {
	const login = "kafka-sasl: Plain, kafka-user: u, kafka-password: p"
	for settings, expected := range map[string]bool{
		"":                           false,
		"kafka-tls: yes":             true,
		login:                        true,
		login + ", kafka-tls: false": false,
		"kafka-sasl: oauthbearer, kafka-token: t": true,
		"kafka-sasl: aws-msk-iam":                 true,
	} {
		config, _, err := loadFile(t, "{brokers: localhost, "+settings+"}")
		if err != nil {
			t.Fatal(err)
		}
		if cluster, err := config.Process.Kafka.BuildCluster(); err != nil || (cluster.TLS != nil) != expected {
			t.Errorf("%s: got %+v, %v", settings, cluster, err)
		}
	}
}

func TestValidateBrokers(t *testing.T) {
	for broker, isValid := range map[string]bool{
		"kafka": true, "kafka:9092": true, "[::1]:9092": true,
		"PLAINTEXT://kafka:9092": false, "u:p@kafka:9092": false, "a:1 b:2": false, "a:1;b:2": false, "kafka:port": false,
	} {
		if err := validateBrokers([]string{broker}); (err == nil) != isValid {
			t.Errorf("%s: %v", broker, err)
		}
	}
}

func TestTokenURLMustBeHTTPSExceptOnLoopback(t *testing.T) {
	for url, expected := range map[string]bool{
		"https://login.invalid/token": true, "http://localhost": true, "http://[::1]:1": true,
		"http://login.invalid": false, "https://user@login.invalid": false, "login.invalid": false,
	} {
		if got := isValidTokenURL(url, secret.TLS{}); got != expected {
			t.Errorf("%s: got %t, expected %t", url, got, expected)
		}
	}
}
