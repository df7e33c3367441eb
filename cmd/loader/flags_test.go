package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"loader/internal/config"
)

// unreachableServers is valid, and the commands that use it must fail before they connect.
const unreachableServers = " --brokers=127.0.0.1:1 --clickhouse=clickhouse://127.0.0.1:1 "

// assertUsageError also checks that the output does not contain s3cret.
func assertUsageError(t *testing.T, args []string, expected string) {
	t.Helper()
	var output strings.Builder
	code := execute(t.Context(), args, &output, &output)
	if code != exitUsage || !strings.Contains(output.String(), expected) || strings.Contains(output.String(), "s3cret") {
		t.Errorf("%q: exit code %d and %q, expected %q", args, code, &output, expected)
	}
}

func writeFiles(t *testing.T, contentByName map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range contentByName {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestInvalidFormatFlagsAreUsageErrors(t *testing.T) {
	const registry = "--schema-registry http://127.0.0.1:1 "
	for _, c := range []struct{ flags, expected string }{
		{"--format xml", "expected json, avro or protobuf"},
		{"--unwrap soap", "expected none, connect, cloudevents or debezium"},
		{"--format AVRO", "--format avro needs --schema-registry, or --schema"},
		{"--schema a.avsc", "--schema needs --format avro or --format protobuf"},
		{"--format avro --schema absent", "--schema: open absent"},
		{registry + "--format protobuf --message a.B", "--message needs"},
		{"--schema-registry localhost:1", "takes http[s]://"},
		{"--schema-registry key:s3cret@localhost", "takes http[s]://"},
		{"--schema-registry http://localhost:s3cret", "takes http[s]://"},
		{"--schema-registry http://localhost?token=s3cret", "takes http[s]://"},
		{"--schema-registry http://key:s3cret%@localhost", "%25"},
		{registry + "--schema-registry-password s3cret", "needs --schema-registry-user"},
		{registry + "--schema-registry-user key:s3cret", "a colon"},
		{registry + "--schema-registry-user key --schema-registry-token s3cret", "not both"},
		{registry + "--schema-registry-token s3cret --schema-registry-token-file path", "not both"},
		{registry + "--schema-registry-token-file s3cret", "--schema-registry-token-file"},
		{registry + "--schema-registry-ca ca.pem", "https://"},
	} {
		assertUsageError(t, strings.Fields("run --topic a --table t"+unreachableServers+c.flags), c.expected)
	}
}

func TestInvalidCredentialsAreUsageErrors(t *testing.T) {
	writeFiles(t, map[string]string{"empty": "\n", "text": "s3cret", "encrypted": "-----BEGIN ENCRYPTED PRIVATE KEY-----"})
	const (
		user   = "--kafka-sasl=plain --kafka-user=u "
		client = "--kafka-sasl=oauthbearer --kafka-oauth-client-id=c --kafka-oauth-client-secret=s3cret "
	)
	for _, c := range []struct{ flags, expected string }{
		{"--kafka-sasl=gssapi", "expected PLAIN"},
		{"--kafka-password=s3cret", "need --kafka-sasl PLAIN"},
		{"--kafka-sasl=aws_msk_iam --kafka-user=u", "need --kafka-sasl PLAIN"},
		{user + "--kafka-password=s3cret --kafka-token=s3cret", "need --kafka-sasl OAUTHBEARER"},
		{user, "needs --kafka-user, and --kafka-password"},
		{user + "--kafka-password-file=s3cret", "--kafka-password-file must name a file"},
		{user + "--kafka-password-file=empty", "an empty file"},
		{user + "--kafka-password-file=text --kafka-password=p", "not both"},
		{"--kafka-sasl=oauthbearer", "either a token"},
		{client + "--kafka-token=s3cret", "either a token"},
		{client, "needs --kafka-oauth-url"},
		{client + "--kafka-oauth-url=http://localhost --kafka-oauth-ca=text", "https"},
		{client + "--kafka-oauth-url=https://c:s3cret@localhost", "no user in it"},
		{client + "--kafka-oauth-url=https://localhost --kafka-oauth-extensions=extension_a=b", "only letters"},
		{"--kafka-tls=false --kafka-ca=text", "contradicts"},
		{"--kafka-ca=text", "no PEM certificate"},
		{"--kafka-skip-host-check", "needs --kafka-ca"},
		{"--kafka-key=text", "needs --kafka-cert"},
		{"--kafka-cert=text --kafka-key=s3cret", "--kafka-key must name a file"},
		{"--kafka-cert=text --kafka-key=encrypted", "without a passphrase"},
		{"--clickhouse-cert=text", "a PEM certificate and its key"},
		{"--clickhouse-password-file=s3cret", "--clickhouse-password-file must name a file"},
		{"--clickhouse=clickhouse://localhost?secure=0 --clickhouse-ca=text", "contradicts"},
	} {
		assertUsageError(t, strings.Fields("status --topic=t --table=t"+unreachableServers+c.flags), c.expected)
	}
}

func TestInvalidListItemsAreUsageErrors(t *testing.T) {
	for flags, expected := range map[string]string{
		"--actor=1,":       "expected non-negative integers",
		"--request=1":      "expected UUIDs",
		"--event-type=a,,": "expected names",
		"--trace=":         "the id is empty",
	} {
		assertUsageError(t, []string{"audit", "search", flags}, expected)
	}
}

func TestFileSetsCommandFlagsButNotRangeStart(t *testing.T) {
	writeFiles(t, map[string]string{"routes.yaml": "{topic: a, table: t, from: latest, to: earliest, output: json, listen: ':1'}"})
	cmd := &cobra.Command{}
	flags := addBackfillRouteFlags(cmd)
	flags.addRangeEnd()
	printer := flags.addOutputFlag()
	flags.config.File = "routes.yaml"
	route, err := flags.loadSingleRoute()
	if err != nil || route.From.IsSet() || !route.To.IsSet() || printer.format != jsonOutput {
		t.Errorf("got %+v with output %s, %v", route, printer.format, err)
	}
}

func TestSecretsAreOmittedFromHelpAndRepairCommands(t *testing.T) {
	cmd := &cobra.Command{}
	settings := addRouteFlags(cmd, config.New()).config
	expectedVariables := []string{"LOADER_CLICKHOUSE"}
	for _, setting := range slices.Concat(settings.Process.Settings(), settings.Route.Settings()) {
		variable := config.VariableName(setting.Name)
		if strings.Contains(setting.Help, variable) || config.IsSecret(setting.Name) {
			t.Setenv(variable, "s3cret")
			expectedVariables = append(expectedVariables, variable)
		}
	}
	t.Setenv("LOADER_CLICKHOUSE", "clickhouse://u:s3cret@localhost")
	t.Setenv("LOADER_KAFKA_TOKEN_FILE", "token")
	t.Setenv("LOADER_BROKERS", "")
	if err := config.ApplyEnvironment(cmd.Flags()); err != nil {
		t.Fatal(err)
	}
	words, variables := formatRouteFlags(cmd.Flags())
	slices.Sort(variables)
	slices.Sort(expectedVariables)
	if words != "--kafka-token-file=token" || fmt.Sprint(variables) != fmt.Sprint(expectedVariables) {
		t.Errorf("got flags %q and variables %q", words, variables)
	}
	var help strings.Builder
	execute(t.Context(), []string{"run", "--help"}, &help, &help)
	if strings.Contains(help.String(), "s3cret") || !strings.Contains(help.String(), "--kafka-password") {
		t.Errorf("the help is:\n%s", &help)
	}
}
