package main

import (
	"errors"
	"strconv"
	"strings"
	"uuid"

	"loader/internal/config"
)

// splitAtCommas keeps empty items, so that they are rejected: an empty list would disable its filter.
func splitAtCommas(text string) []string {
	items := strings.Split(text, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

func newIntegerList(field *[]uint64) config.Value {
	return config.NewList(field, config.ListSyntax[uint64]{TypeName: "IDS", Split: splitAtCommas, ParseItem: parseIntegerItem})
}

func parseIntegerItem(text string) (uint64, error) {
	id, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("expected non-negative integers, separated by commas")
	}
	return id, nil
}

// newUUIDList accepts every spelling of a UUID, and stores the canonical one.
func newUUIDList(field *[]string) config.Value {
	return config.NewList(field, config.ListSyntax[string]{TypeName: "UUIDS", Split: splitAtCommas, ParseItem: parseUUIDItem})
}

func parseUUIDItem(text string) (string, error) {
	id, err := uuid.Parse(strings.ToLower(text))
	if err != nil {
		return "", errors.New("expected UUIDs, separated by commas")
	}
	return id.String(), nil
}

func newNameList(field *[]string) config.Value {
	parse := newNonEmptyParser("expected names, separated by commas")
	return config.NewList(field, config.ListSyntax[string]{TypeName: "NAMES", Split: splitAtCommas, ParseItem: parse})
}

// newOpaqueIDList takes one id for each use of the flag, because an id may contain commas.
func newOpaqueIDList(field *[]string) config.Value {
	return config.NewList(field, config.ListSyntax[string]{TypeName: "ID", ParseItem: newNonEmptyParser("the id is empty")})
}

func newNonEmptyParser(errorMessage string) func(string) (string, error) {
	return func(text string) (string, error) {
		if text == "" {
			return "", errors.New(errorMessage)
		}
		return text, nil
	}
}
