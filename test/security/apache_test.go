//go:build apache

package security

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

// The test's own clients use the plaintext listener. The short sessions make every client reauthenticate.
const securedBroker = `
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,MUTUAL:SSL,LOGIN:SASL_SSL,CLEAR:SASL_PLAINTEXT
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
ssl.keystore.type=PEM
ssl.keystore.location=%[1]s
ssl.truststore.type=PEM
ssl.truststore.location=%[2]s
listener.name.mutual.ssl.client.auth=required
ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/
listener.name.login.connections.max.reauth.ms=2000
listener.name.login.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,OAUTHBEARER
listener.name.login.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_run="%[3]s";
listener.name.login.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.login.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule ` +
	`required unsecuredLoginStringClaim_sub="broker";
listener.name.clear.sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.clear.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`

// buildUnsignedToken returns a JWT for Kafka's validator of unsecured tokens.
func buildUnsignedToken(user string, lifetime time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":%q,"iat":%d,"exp":%d}`, user, time.Now().Add(-2*time.Hour).Unix(), time.Now().Add(lifetime).Unix())
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
}

// createACLs creates ACLs for a principal's operations on a resource, and waits until the broker lists them.
func (r *route) createACLs(user string, kind kmsg.ACLResourceType, name, operations string) {
	r.t.Helper()
	acls := kadm.NewACLs().Allow("User:" + user).AllowHosts("*").ResourcePatternType(kadm.ACLPatternLiteral)
	if kind == kmsg.ACLResourceTypeTopic {
		acls.Topics(name)
	} else {
		acls.Groups(name)
	}
	for word := range strings.SplitSeq(operations, ",") {
		operation, err := kmsg.ParseACLOperation(strings.TrimSpace(word))
		testkit.Must(r.t, err)
		_, err = r.Admin().CreateACLs(r.t.Context(), acls.Operations(operation))
		testkit.Must(r.t, err)
		testkit.WaitUntil(r.t, "the ACL", func() bool {
			found, err := r.Admin().DescribeACLs(r.t.Context(), acls)
			return err == nil && len(found[0].Described) > 0
		})
	}
}

// createDocumentedACLs creates a principal for each row of the ACL table in docs/security.md, named after its first command.
func (r *route) createDocumentedACLs() {
	rowPattern := regexp.MustCompile("(?m)^\\| `(\\w+)`.*?\\|(.*)\\|(.*)\\|(.*)\\|(.*)\\|$")
	for _, row := range rowPattern.FindAllStringSubmatch(readDocsSection(r.t, "Kafka ACLs"), -1) {
		r.createACLs(row[1], kmsg.ACLResourceTypeTopic, r.Topic, row[2])
		r.createACLs(row[1], kmsg.ACLResourceTypeTopic, r.Topic+".dlq", row[3])
		r.createACLs(row[1], kmsg.ACLResourceTypeGroup, r.Group, row[4])
		r.createACLs(row[1], kmsg.ACLResourceTypeGroup, r.Group+".backfill", row[5])
	}
}

func TestApacheKafkaWithTheDocumentedACLs(t *testing.T) {
	t.Parallel()
	ca := newCA(t)
	server, caFile := ca.issueCertificate(t, "broker", time.Hour), writeFile(t, ca.cert)
	mutual, login, plaintext := testkit.FreeAddress(t), testkit.FreeAddress(t), testkit.FreeAddress(t)
	r := newRoute(t, testkit.WithDedicatedKafkaOptions(devstack.KafkaOptions{
		Kind: devstack.ApacheKafka, Listeners: []string{"MUTUAL://" + mutual, "LOGIN://" + login, "CLEAR://" + plaintext},
		Config: fmt.Sprintf(securedBroker, writeFile(t, server.key+server.cert), caFile, secretMarker),
	}))
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := r.Admin().AlterUserSCRAMs(t.Context(), nil,
			[]kadm.UpsertSCRAM{{User: "backfill", Mechanism: mechanism, Iterations: 4096, Password: secretMarker}})
		testkit.Must(t, err)
		testkit.Must(t, altered.Error())
	}
	r.createDocumentedACLs()
	r.createACLs("backfill", kmsg.ACLResourceTypeTopic, r.Topic+".dlq", "Create")
	buildBrokerFlags := func(address string, flags ...string) []string {
		return append([]string{"--brokers", address, "--kafka-ca", caFile}, flags...)
	}
	buildArgs := func(words string, flags []string) []string { return slices.Concat(strings.Fields(words), flags) }
	buildLoginFlags := func(mechanism, user string) []string {
		return []string{"--kafka-sasl", mechanism, "--kafka-user", user, "--kafka-password", secretMarker}
	}
	buildBearerFlags := func(token string) []string {
		return buildBrokerFlags(login, "--kafka-sasl=oauthbearer", "--kafka-token", token)
	}
	verifyIdentity := ca.issueCertificate(t, "verify", time.Hour)

	r.produceRecordPair()
	r.MustRunLoader(buildArgs("backfill", buildBrokerFlags(login, buildLoginFlags("scram-sha-256", "backfill")...))...)
	var secret rotatingSecret
	tokens := startTokenProvider(t, &secret, func() string { return buildUnsignedToken("run", time.Hour) })
	for _, flags := range [][]string{
		buildBrokerFlags(login, buildLoginFlags("plain", "run")...),
		buildBrokerFlags(login, append(tokens, "--group-protocol=consumer", "--kafka-sasl=oauthbearer",
			"--kafka-oauth-client-secret", secret.String(), extensionsFlag)...),
	} {
		p := r.startRun(flags...)
		for end := time.Now().Add(2 * time.Second); time.Now().Before(end) || r.producedCount < 3; time.Sleep(200 * time.Millisecond) {
			r.produceRecordPair()
			r.assertLoaded()
		}
		r.MustRunLoader(buildArgs("status", buildBearerFlags(buildUnsignedToken("verify", time.Hour)))...)
		p.stopAndCheck()
		if strings.Contains(p.Log(), "AUTHORIZATION") {
			t.Error("a required ACL is not documented")
		}
	}
	for _, words := range []string{"verify", "status", "dlq list", "dlq export"} {
		result := r.MustRunLoader(buildArgs(words,
			buildBrokerFlags(mutual, "--kafka-cert", writeFile(t, verifyIdentity.cert+verifyIdentity.key)))...)
		if strings.Contains(result.Stdout+result.Stderr, "AUTHORIZATION") {
			t.Errorf("%s requires an undocumented ACL", words)
		}
	}
	r.Exec("ALTER TABLE t ADD COLUMN text String")
	r.MustRunLoader(buildArgs("dlq replay --map text=id --kafka-tls=false --exclude id --brokers "+plaintext,
		buildLoginFlags("scram-sha-512", "backfill"))...)
	if rows := r.QueryInt("SELECT count() FROM t"); rows != 2*r.producedCount {
		t.Errorf("%d rows after the replay, expected %d", rows, 2*r.producedCount)
	}

	for part, flags := range map[string][]string{
		"PLAIN authentication failed":         buildBrokerFlags(login, buildLoginFlags("plain", "nobody")...),
		"SCRAM-SHA-256 authentication failed": buildBrokerFlags(login, buildLoginFlags("scram-sha-256", "nobody")...),
		"the token is current":                buildBearerFlags(buildUnsignedToken("run", -time.Hour)),
		"OAUTHBEARER authentication failed":   buildBearerFlags(secretMarker),
		"does not offer SCRAM-SHA-512":        buildBrokerFlags(login, buildLoginFlags("scram-sha-512", "backfill")...),
		"does not accept SASL":                append(buildLoginFlags("plain", "run"), "--kafka-tls=false"),
		"--kafka-sasl":                        buildBrokerFlags(login),
		"--kafka-cert":                        buildBrokerFlags(mutual),
		"set --kafka-tls":                     {"--brokers", login},
		"--kafka-tls=false":                   append(buildLoginFlags("scram-sha-512", "backfill"), "--brokers", plaintext),
		"TOPIC_AUTHORIZATION_FAILED":          buildBearerFlags(buildUnsignedToken("nobody", time.Hour)),
	} {
		assertFailure(t, r.RunLoader(buildArgs("verify", flags)...), 1, part)
	}
	r.startRun(buildBearerFlags(buildUnsignedToken("verify", time.Hour))...).waitForReason("access: ",
		"GROUP_AUTHORIZATION_FAILED", "docs/security.md")
}
