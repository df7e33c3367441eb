package security

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

// rotatingSecret is a secret with the characters that each protocol has to escape.
type rotatingSecret struct{ generation atomic.Int64 }

func (s *rotatingSecret) String() string {
	return fmt.Sprint(secretMarker, "+/=,", s.generation.Load())
}

func TestKafkaPasswords(t *testing.T) {
	t.Parallel()
	const password = secretMarker + " =,é"
	ca, users := newCA(t), []kfake.Opt{kfake.EnableSASL()}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		users = append(users, kfake.Superuser(mechanism, "app", password))
	}
	r := newRoute(t, newTLSListener(t,
		ca.newServerConfig(t, false)).buildKafkaOptions([]kgo.Opt{kgo.SASL(plain.Auth{User: "app", Pass: password}.AsMechanism())}, users...)...)
	r.Environ = append(r.Environ, "LOADER_KAFKA_CA="+writeFile(t, ca.cert))
	assertFailure(t, r.RunLoader("status"), 1, "requires SASL (--kafka-sasl)")
	r.Environ = append(r.Environ, "LOADER_KAFKA_USER=app", "LOADER_KAFKA_PASSWORD="+password)
	for _, mechanism := range []string{"plain", "Scram-Sha-256", "SCRAM_SHA_512"} {
		assertFailure(t, r.RunLoader("run", "--kafka-sasl", mechanism, "--kafka-password", secretMarker), 1,
			"authentication failed", `--kafka-user ("app")`)
		p := r.startRun("--kafka-sasl", mechanism)
		r.produceRecordPair()
		r.assertLoaded()
		p.stopAndCheck()
	}
}

// isBearerMessage reports whether an OAUTHBEARER message is that of RFC 7628 for the token and Confluent's extensions.
func isBearerMessage(message, token string) bool {
	return message == "n,,\x01auth=Bearer "+token+"\x01identityPoolId=pool-1\x01logicalCluster=lkc-1\x01\x01"
}

const extensionsFlag = "--kafka-oauth-extensions=logicalCluster=lkc-1,identityPoolId=pool-1"

// startTokenProvider starts an OAuth token endpoint and returns the client's flags, except for the secret.
// An error response echoes the request.
func startTokenProvider(t *testing.T, secret fmt.Stringer, token func() string) []string {
	ca := newCA(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, given, _ := r.BasicAuth()
		given, _ = url.QueryUnescape(given)
		isAuthenticated := id == "app" && given == secret.String()
		isValidForm := r.FormValue("grant_type") == "client_credentials" && r.FormValue("scope") == "a b" && r.FormValue("audience") == "kafka"
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/token", http.StatusTemporaryRedirect)
		case r.URL.Path == "/other":
			fmt.Fprintf(w, `{"expires_in":%q}`, given)
		case !isAuthenticated || !isValidForm:
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, given+r.Form.Encode())
		default:
			fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, token())
		}
	}))
	server.TLS = ca.newServerConfig(t, false)
	server.StartTLS()
	t.Cleanup(server.Close)
	return []string{
		"--kafka-oauth-url", server.URL + "/token", "--kafka-oauth-ca", writeFile(t, ca.cert),
		"--kafka-oauth-client-id=app", "--kafka-oauth-scope=a,b", "--kafka-oauth-audience=kafka",
	}
}

// hasValidSignature checks an AWS_MSK_IAM message with the AWS SDK's signer, which is independent of the loader's.
func hasValidSignature(t *testing.T, message, secretKey string) bool {
	var fields map[string]string
	if json.Unmarshal([]byte(message), &fields) != nil {
		return false
	}
	const emptyBody = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	at, _ := time.Parse("20060102T150405Z", fields["x-amz-date"])
	request := httptest.NewRequest(http.MethodGet, "kafka://127.0.0.1/?Action=kafka-cluster:Connect&X-Amz-Expires=900", nil)
	keys := aws.Credentials{AccessKeyID: "AKIDEXAMPLE", SecretAccessKey: secretKey, SessionToken: secretMarker}
	presigned, _, err := v4.NewSigner().PresignHTTP(t.Context(), keys, request, emptyBody, "kafka-cluster", "eu-west-1", at)
	return err == nil && len(fields["x-amz-signature"]) == 64 && strings.Contains(presigned, "X-Amz-Signature="+fields["x-amz-signature"])
}

// buildAWSEnviron restricts the AWS SDK to the two files: no inherited variables and no metadata service.
func buildAWSEnviron(config, credentials string) []string {
	environ := []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + config, "AWS_SHARED_CREDENTIALS_FILE=" + credentials}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			environ = slices.Insert(environ, 0, name+"=")
		}
	}
	return environ
}

// newSASLRoute returns a route whose broker has TLS, and authenticates clients with accept.
func newSASLRoute(t *testing.T, mechanism string, accept func(string) bool) (*route, *tlsListener) {
	ca := newCA(t)
	listener := newTLSListener(t, ca.newServerConfig(t, false))
	r := newRoute(t, listener.buildKafkaOptions(nil)...)
	r.Environ = append(r.Environ, "LOADER_KAFKA_CA="+writeFile(t, ca.cert), "LOADER_KAFKA_SASL="+strings.ToLower(mechanism))
	mockSASL(r.FakeKafka, mechanism, accept)
	return r, listener
}

func TestKafkaSecretsAreRotated(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mechanism, format, reason string
		accept                    func(message, secret string) bool
		flags                     func(r *route, s *rotatingSecret, file string) []string
	}{
		"password": {
			mechanism: "PLAIN", format: "\ufeff%s\r\n", reason: "PLAIN authentication failed",
			accept: func(m, secret string) bool { return m == "\x00app\x00"+secret },
			flags: func(_ *route, _ *rotatingSecret, file string) []string {
				return []string{"--kafka-user=app", "--kafka-password-file", file}
			},
		},
		"token": {
			mechanism: "OAUTHBEARER", format: " Bearer %s \n\n", reason: "the token is current", accept: isBearerMessage,
			flags: func(_ *route, _ *rotatingSecret, file string) []string {
				return []string{extensionsFlag, "--kafka-token-file", file}
			},
		},
		// The broker rejects a token that has most of its hour left, and the provider rejects the old secret.
		"client secret": {
			mechanism: "OAUTHBEARER", format: "%s\n", reason: "status 401, invalid_client", accept: isBearerMessage,
			flags: func(r *route, s *rotatingSecret, file string) []string {
				return append(startTokenProvider(r.t, s, s.String), extensionsFlag, "--kafka-oauth-client-secret-file", file)
			},
		},
		"AWS keys": {
			mechanism: "AWS_MSK_IAM",
			format:    "[default]\naws_access_key_id=AKIDEXAMPLE\naws_secret_access_key=%s\naws_session_token=" + secretMarker + "\n",
			reason:    "kafka-cluster:Connect",
			accept:    func(m, secret string) bool { return hasValidSignature(t, m, secret) },
			flags: func(r *route, _ *rotatingSecret, file string) []string {
				r.Environ = append(r.Environ, buildAWSEnviron(writeFile(r.t, "[default]\nregion=eu-west-1\n"), file)...)
				return nil
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var secret rotatingSecret
			r, listener := newSASLRoute(t, c.mechanism, func(message string) bool { return c.accept(message, secret.String()) })
			file := writeFile(t, fmt.Sprintf(c.format, &secret))
			p := r.startRun(c.flags(r, &secret, file)...)
			r.produceRecordPair()
			r.assertLoaded()

			secret.generation.Add(1)
			listener.reconfigure(nil)
			r.produceRecordPair()
			p.waitForReason("access: ", c.reason)
			replaceFile(t, file, fmt.Sprintf(c.format, &secret))
			r.assertLoaded()
			p.stopAndCheck()
		})
	}
}

// The dead-letter producer connects only for its first dead letter, so it can be the only client that fails to authenticate.
func TestDeadLetterProducerAuthenticationFails(t *testing.T) {
	t.Parallel()
	var secret rotatingSecret
	r, _ := newSASLRoute(t, "OAUTHBEARER", func(message string) bool { return isBearerMessage(message, secret.String()) })
	file := writeFile(t, secret.String())
	p := r.startRun(extensionsFlag, "--kafka-token-file", file)
	r.Produce(r.Topic, 0, `{"id":0}`)
	r.WaitForDrain()
	r.Exec("TRUNCATE TABLE t")

	secret.generation.Add(1)
	r.produceRecordPair()
	p.waitForReason("access: ", "authentication failed")
	replaceFile(t, file, secret.String())
	r.assertLoaded()
	p.stopAndCheck()
	if strings.Contains(p.Log(), "dead_letter_topic") {
		t.Error("the authentication error was reported as a failure of the dead-letter topic")
	}
}

func TestOAuthTokenIsSharedByAllConnections(t *testing.T) {
	t.Parallel()
	var secret rotatingSecret
	var issued atomic.Int64
	r, _ := newSASLRoute(t, "OAUTHBEARER", func(message string) bool { return isBearerMessage(message, secretMarker) })
	issueToken := func() string {
		issued.Add(1)
		return secretMarker
	}
	client := append(startTokenProvider(t, &secret, issueToken), extensionsFlag)
	r.Environ = append(r.Environ, "LOADER_KAFKA_OAUTH_CLIENT_SECRET="+secret.String())
	p := r.startRun(client...)
	r.produceRecordPair()
	r.assertLoaded()
	p.stopAndCheck()
	if issued.Load() != 1 {
		t.Errorf("%d tokens were issued, expected 1", issued.Load())
	}
	provider := strings.TrimSuffix(client[1], "/token")
	for part, change := range map[string]string{
		"status 307":                     "--kafka-oauth-url=" + provider + "/moved?key=" + secretMarker,
		"the response contains no token": "--kafka-oauth-url=" + provider + "/other",
		"connection refused":             "--kafka-oauth-url=https://" + testkit.FreeAddress(t) + "/?key=" + secretMarker,
		"--kafka-oauth-ca":               "--kafka-oauth-ca=",
		"--kafka-oauth-extensions":       "--kafka-oauth-extensions=logicalCluster=lkc-2",
	} {
		flags := client
		if part == "--kafka-oauth-extensions" { // A second value for one extension is a usage error.
			flags = client[:len(client)-1]
		}
		assertFailure(t, r.RunLoader(slices.Concat([]string{"status"}, flags, []string{change})...), 1, part)
	}
}

func TestAWSCredentialsAndRegion(t *testing.T) {
	t.Parallel()
	r, _ := newSASLRoute(t, "AWS_MSK_IAM", func(message string) bool { return hasValidSignature(t, message, secretMarker) })
	base, absent := r.Environ, filepath.Join(t.TempDir(), "absent")
	runStatus := func(config string, variables ...string) testkit.Result {
		r.Environ = slices.Concat(base, buildAWSEnviron(writeFile(t, config), absent), variables)
		return r.RunLoader("status")
	}
	keys := []string{"AWS_ACCESS_KEY_ID=AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY=" + secretMarker, "AWS_SESSION_TOKEN=" + secretMarker}
	if result := runStatus("", append(keys, "AWS_REGION=eu-west-1")...); result.ExitCode != 0 {
		t.Errorf("exit code %d with keys and a region", result.ExitCode)
	}
	assertFailure(t, runStatus("", keys...), 1, "set AWS_REGION")
	assertFailure(t, runStatus(""), 1, "no AWS credentials", "AWS_PROFILE")
	assertFailure(t, runStatus("[default]\ncredential_process=echo "+secretMarker+"\n"), 1, "credential_process")
}

func TestClickHousePasswordIsRotated(t *testing.T) {
	t.Parallel()
	var secret rotatingSecret
	r := newRoute(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{Users: map[string]string{"app": secret.String()}}))
	file := writeFile(t, secret.String()+"\n")
	p := r.startRun("--clickhouse", r.SQL.WithUser("app", "old"+secretMarker).URL(), "--clickhouse-password-file", file)
	r.produceRecordPair()
	r.assertLoaded()

	secret.generation.Add(1)
	testkit.Must(t, r.Server.SetPassword(t.Context(), "app", secret.String()))
	r.produceRecordPair()
	p.waitForReason("access: ", "authentication failed")
	replaceFile(t, file, secret.String())
	r.assertLoaded()
	p.stopAndCheck()
}
