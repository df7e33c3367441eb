package main

import (
	"slices"
	"testing"
)

func TestLoaderAndReferenceAlternateOrder(t *testing.T) {
	o := options{referencePath: "reference", implementations: []implementation{loaderImplementation, {name: engineName}}}
	selected, err := o.selectImplementations()
	if err != nil {
		t.Fatal(err)
	}
	for round, expected := range [][]string{
		{loaderName, referenceName, engineName},
		{referenceName, loaderName, engineName},
		{loaderName, referenceName, engineName},
	} {
		var names []string
		for _, i := range orderForRound(selected, round) {
			names = append(names, i.name)
		}
		if !slices.Equal(names, expected) {
			t.Errorf("round %d runs %v, expected %v", round, names, expected)
		}
	}
}
