package main

import (
	"strings"
	"testing"
)

func TestRepeatedFlagIsUsageError(t *testing.T) {
	for args, expected := range map[string]string{
		"run --topic a --topic b":                `"--topic" flag: the flag already has another value; for several routes`,
		"check --table a --table=b":              `"--table" flag: the flag already has another value`,
		"migrate --table a --table b":            "run the command for each table",
		"status --group a --group b":             `"--group" flag: the flag already has another value`,
		"saga stats --config a --config b":       `"--config" flag: the flag already has another value`,
		"backfill --from 0:5 --from 1:7":         "PARTITION:OFFSET,PARTITION:OFFSET",
		"dlq replay --column a --column b":       `"--column" flag: the flag already has another value`,
		"run --unwrap connect --unwrap debezium": `"--unwrap" flag: the flag already has another value`,
		"run --map a=x --map `a`=y":              `"a" is given twice`,
		"run --time-unit at=s,other=ms,at=ms":    `"at" is given twice`,
		"run --topic a --topic a --map a=x,a=x":  "--brokers is required",
		"run --batch-rows 1 --batch-rows 2":      "--brokers is required",
	} {
		assertUsageError(t, strings.Fields(args), expected)
	}
}
