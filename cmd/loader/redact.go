package main

import (
	"regexp"
	"slices"
	"strings"
)

var (
	urlPasswordPattern = regexp.MustCompile(`(://[^\s:/\[]*:)(?:\S*|[^"]*)@`)
	secretPairPattern  = regexp.MustCompile(`(?i)((?:password|token|secret)=)[^\s&"]+`)
	secretFlagPattern  = regexp.MustCompile(`(?i)-[\w-]*(?:password|token|secret)([ :=]|$)`)
	unknownFlagPattern = regexp.MustCompile(`^(unknown (shorthand )?flag|bad flag syntax): `)
)

// redactPasswords removes the secrets from URLs, which an error may quote if they were given to the wrong flag.
func redactPasswords(text string) string {
	text = urlPasswordPattern.ReplaceAllString(text, "$1***@")
	return secretPairPattern.ReplaceAllString(text, "$1***")
}

// redactSecretArgs rewrites the flag parser's errors that would quote a secret: one that is in the same argument as
// its flag, which is a common mistake in a manifest's args, or a part of one that an unquoted space has split off.
func redactSecretArgs(message string, args []string) string {
	match := secretFlagPattern.FindStringSubmatchIndex(message)
	if match != nil && unknownFlagPattern.MatchString(message) {
		if nameEnd := match[2]; nameEnd < len(message) {
			return message[:nameEnd] + " ***; write --flag=value, or the value as an argument of its own"
		}
	}
	if strings.HasPrefix(message, "unknown command") && slices.ContainsFunc(args, secretFlagPattern.MatchString) {
		return "an argument is neither a command nor a flag's value; quote a value that has spaces"
	}
	return message
}
