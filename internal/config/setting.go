package config

import (
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"loader/internal/secret"
)

// Setting is one flag, with its environment variable and its YAML key.
type Setting struct {
	Name  string
	Value Value
	// Help may put the placeholder of the flag's argument in backquotes.
	Help string
}

// Value gives access to one typed field. Set parses the text of a flag or a variable, and UnmarshalYAML decodes a node of
// any kind. The two are independent, so a setting may be a nested list or mapping in YAML and have another syntax as a flag.
//
// Routes are shallow copies of their defaults, so a Value replaces a slice or a map and never modifies it in place.
type Value interface {
	pflag.Value
	yaml.Unmarshaler
}

// AddFlags defines a flag for each setting. The current value of the field is the flag's default.
func AddFlags(flags *pflag.FlagSet, settings ...Setting) {
	for _, setting := range settings {
		flags.Var(setting.Value, setting.Name, setting.Help)
	}
}

// IsSecret reports whether the value of the named setting is a secret. It tests the name, so that it covers any new setting.
func IsSecret(name string) bool {
	lastWord := name[strings.LastIndexByte(name, '-')+1:]
	return lastWord == "password" || lastWord == "token" || lastWord == "secret"
}

// newSecretSettings returns the settings NAME and NAME-file, where source.Flag is --NAME. IsSecret must be true for NAME.
func newSecretSettings(source *secret.Source, help string) []Setting {
	name := strings.TrimPrefix(source.Flag, "--")
	return []Setting{
		{name, NewString(&source.Text), help + "; prefer the variable " + VariableName(name)},
		{name + "-file", NewString(&source.File), "`FILE` that contains " + source.Flag + "; read again for each connection"},
	}
}

// newTLSSettings returns the TLS settings of one server. Their names start with tls.Flag.
func newTLSSettings(tls *secret.TLS) []Setting {
	prefix := strings.TrimPrefix(tls.Flag, "--")
	return []Setting{
		{prefix + "-ca", NewString(&tls.CA), "PEM `FILE` of the CAs to trust instead of the system's; enables TLS"},
		{prefix + "-cert", NewString(&tls.Cert), "PEM `FILE` of a client certificate; enables TLS"},
		{prefix + "-key", NewString(&tls.Key), "PEM `FILE` of the certificate's private key, if that is a separate file"},
		{prefix + "-skip-host-check", NewBool(&tls.AnyHost), "accept any certificate from " + tls.Flag + "-ca, regardless of its host name"},
	}
}

// normalizeKey makes flush-interval, flush_interval and FlushInterval equal.
func normalizeKey(key string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(key), "-", ""), "_", "")
}

// findSetting returns the setting that has key as one of its spellings.
func findSetting(settings []Setting, key string) (Setting, bool) {
	key = normalizeKey(key)
	for _, setting := range settings {
		if normalizeKey(setting.Name) == key {
			return setting, true
		}
	}
	return Setting{}, false
}

// FormatArguments returns the arguments that reproduce a flag's exact value, one for each use of the flag. String is
// not sufficient: it rounds a size, and it joins items whose quotes and brackets may be unbalanced.
func FormatArguments(value pflag.Value) []string {
	if exact, ok := value.(interface{ Arguments() []string }); ok && value.String() != "" {
		return exact.Arguments()
	}
	return []string{value.String()}
}
