package delivery_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"loader/internal/delivery"
	"loader/internal/offset"
)

func newSampleCommit() delivery.Commit {
	attempt := delivery.Attempt{
		BatchID: 1 << 62, Nonce: 7, StartTimeout: 2 * time.Second, Timeout: time.Minute, InsertedPartCount: 12, ViewChainHash: 99,
	}
	return delivery.Commit{
		Offset: 1000, TopicID: offset.TopicID{1, 2, 3}, MinBatchID: 1 << 61, BackfilledOffsetCount: 40, ProcessID: 5,
		Intents: []delivery.Intent{{Attempt: attempt, From: 1000, To: 1500}}, RetryReason: "too_many_parts: é",
	}
}

// Deployed groups have this text in their commits, so it must remain parsable.
const sampleV1 = "loader/1:AAAAAAAAA+gBAgMAAAAAAAAAAAAAAAAAIAAAAAAAAAAAAAAAAAAAKAAAAAAAAAAFQAAAAAAAAAA" +
	"AAAAAAAAABwAAAAB3NZQAAAAADfhHWAAAAAAAAAAADAAAAGMAAAAAAAAD6AAAAAAAAAXc too_many_parts: é"

func TestFormat1IsStable(t *testing.T) {
	if actual := newSampleCommit().Metadata(); actual != sampleV1 {
		t.Errorf("encoded as %q", actual)
	}
	if actual, err := delivery.ParseCommit(1000, sampleV1); err != nil || !reflect.DeepEqual(actual, newSampleCommit()) {
		t.Errorf("parsed as %+v, %v", actual, err)
	}
}

func TestMovedOffsetKeepsIntentsAndResetsBounds(t *testing.T) {
	actual, err := delivery.ParseCommit(10, sampleV1)
	if err != nil || actual.Offset != 10 || actual.MinBatchID != 0 || actual.BackfilledOffsetCount != 0 || len(actual.Intents) != 1 {
		t.Errorf("parsed as %+v, %v", actual, err)
	}
}

func TestParseCommitIgnoresForeignAndRejectsCorruptMetadata(t *testing.T) {
	if actual, err := delivery.ParseCommit(3, "another-program-1"); err != nil || !reflect.DeepEqual(actual, delivery.Commit{Offset: 3}) {
		t.Errorf("foreign metadata parsed as %+v, %v", actual, err)
	}
	corrupt := []string{"loader/2:AAAA", "loader/1:", "loader/1:!", sampleV1[:len(sampleV1)/2], strings.Replace(sampleV1, " ", " +AAAA ", 1)}
	for _, text := range corrupt {
		if _, err := delivery.ParseCommit(3, text); !errors.Is(err, delivery.ErrMetadata) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestMetadataFitsKafkaLimit(t *testing.T) {
	c := newSampleCommit()
	c.Intents, c.RetryReason = slices.Repeat(c.Intents, delivery.MaxIntents), strings.Repeat("é", 5000)
	if size := len(c.Metadata()); size > 4096 {
		t.Errorf("%d bytes, expected at most 4096", size)
	}
}

// Deployed groups have this text in their commits, so it must remain parsable.
const sampleExtension = " +AAAAAAAAAAcAAAAIAAAAAAAAAAEAAAAAAAAD6AAAAAkBAA"

func TestExtensionFollowsTheFieldsOfFormat1(t *testing.T) {
	commit := newSampleCommit()
	commit.Destination = delivery.Destination{Table: 7, Server: 8}
	commit.History = delivery.History{{From: 1, To: 1000, Settings: 9, Partial: true}}
	expected := strings.Replace(sampleV1, " ", sampleExtension+" ", 1)
	if actual := commit.Metadata(); actual != expected {
		t.Errorf("encoded as %q", actual)
	}
	if actual, err := delivery.ParseCommit(1000, expected); err != nil || !reflect.DeepEqual(actual, commit) {
		t.Errorf("parsed as %+v, %v", actual, err)
	}
}
