package config

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

func newUnknownKeyError(key, value *yaml.Node, settings []Setting) error {
	// Such a key is probably a value or a part of one, and must not be quoted because it may be a password.
	if isNull(value) || strings.ContainsAny(key.Value, ":= ") {
		return newLineError(key, errors.New("an unknown key; put a colon and a space after each key, and quotes around a value with a comma"))
	}
	hint := "keys are the names of flags"
	if suggestion := suggestKey(key.Value, settings); suggestion != "" {
		hint = fmt.Sprintf("did you mean %q?", suggestion)
	}
	return newLineError(key, fmt.Errorf("unknown key %q; %s", key.Value, hint))
}

// suggestKey returns the valid key that is nearest to key, or "" if none is near.
func suggestKey(key string, settings []Setting) string {
	candidates := []string{routesKey}
	for _, setting := range settings {
		candidates = append(candidates, setting.Name)
	}
	key = normalizeKey(key)
	suggestion, minDistance := "", len(key)/3+2
	for _, candidate := range candidates {
		distance := computeEditDistance(key, normalizeKey(candidate))
		if distance > 0 && distance < minDistance {
			suggestion, minDistance = candidate, distance
		}
	}
	return suggestion
}

// computeEditDistance returns the Levenshtein distance between the bytes of a and b.
func computeEditDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			substitution := diagonal
			if a[i] != b[j] {
				substitution++
			}
			diagonal = row[j+1]
			row[j+1] = min(substitution, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
