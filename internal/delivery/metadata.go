package delivery

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"loader/internal/offset"
)

// Commit is a partition's committed offset and the loader's commit metadata.
type Commit struct {
	Offset int64
	// TopicID is zero in a commit that the loader did not write.
	TopicID offset.TopicID
	// MinBatchID bounds the recovery query: no row at or past Offset has a lower batch id.
	MinBatchID BatchID
	// BackfilledOffsetCount is the number of offsets before Offset that a backfill has loaded or found stored.
	BackfilledOffsetCount int64
	// ProcessID is random for each process, so that a backfill can distinguish a new commit from an old one.
	ProcessID uint64
	// Intents are the attempts that may have written rows at or past Offset, oldest first.
	Intents []Intent
	// RetryReason is the error that blocks the partition's owner, for `loader status`.
	RetryReason string
	// Destination is zero in a commit that has no extension. History is stored only if Destination is set.
	Destination Destination
	History     History
}

// Destination identifies the table that a group loads.
type Destination struct {
	// Table changes when the table is dropped and created again. It is never 0.
	Table uint64
	// Server distinguishes the clones of a server, whose tables have the same id. It is 0 for a
	// replicated table.
	Server uint32
}

// Commits maps each partition to its commit.
type Commits map[offset.TopicPartition]Commit

// MaxIntents keeps the metadata far below Kafka's limit of 4,096 bytes.
const MaxIntents = 16

const (
	metadataPrefix      = "loader/"
	metadataV1Prefix    = metadataPrefix + "1:"
	extensionPrefix     = "+"
	maxRetryReasonBytes = 300
)

// Format 1 is a commitV1 and then one intentV1 for each intent, big-endian, in base64. Two optional
// fields follow, each after a space: the extension and the retry reason. The extension is "+" and
// then, in the same encoding, a Destination and each Segment of the history. A release that predates
// the extension reads it as part of the retry reason.
//
// The order and the types of the fields of those four structs are the stored format.
type (
	commitV1 struct {
		Offset                int64
		TopicID               offset.TopicID
		MinBatchID            BatchID
		BackfilledOffsetCount int64
		ProcessID             uint64
	}
	intentV1 struct {
		BatchID               BatchID
		Nonce                 uint64
		StartTimeout, Timeout time.Duration
		InsertedPartCount     int64
		ViewChainHash         uint32
		From, To              int64
	}
)

func newIntentV1(intent Intent) intentV1 {
	return intentV1{
		BatchID: intent.BatchID, Nonce: intent.Nonce, StartTimeout: intent.StartTimeout, Timeout: intent.Timeout,
		InsertedPartCount: intent.InsertedPartCount, ViewChainHash: intent.ViewChainHash, From: intent.From, To: intent.To,
	}
}

func (v intentV1) toIntent() Intent {
	return Intent{
		BatchID: v.BatchID, Nonce: v.Nonce, StartTimeout: v.StartTimeout, Timeout: v.Timeout,
		InsertedPartCount: v.InsertedPartCount, ViewChainHash: v.ViewChainHash, From: v.From, To: v.To,
	}
}

// encodeSection returns a header and a list of entries in base64. Both types must have a fixed size,
// which is the only condition on which binary.Append fails.
func encodeSection[Header, Entry any](header Header, entries []Entry) string {
	data, _ := binary.Append(nil, binary.BigEndian, header)
	data, _ = binary.Append(data, binary.BigEndian, entries)
	return base64.RawStdEncoding.EncodeToString(data)
}

// decodeSection is the inverse of encodeSection.
func decodeSection[Header, Entry any](text string) (header Header, entries []Entry, err error) {
	data, err := base64.RawStdEncoding.DecodeString(text)
	if err != nil {
		return header, nil, err
	}
	size, err := binary.Decode(data, binary.BigEndian, &header)
	for data = data[size:]; err == nil && len(data) > 0; data = data[size:] {
		var entry Entry
		size, err = binary.Decode(data, binary.BigEndian, &entry)
		entries = append(entries, entry)
	}
	return header, entries, err
}

// Metadata returns the metadata field of the offset commit.
func (c Commit) Metadata() string {
	header := commitV1{
		Offset: c.Offset, TopicID: c.TopicID, MinBatchID: c.MinBatchID, BackfilledOffsetCount: c.BackfilledOffsetCount, ProcessID: c.ProcessID,
	}
	intents := make([]intentV1, len(c.Intents))
	for i, intent := range c.Intents {
		intents[i] = newIntentV1(intent)
	}
	metadata := metadataV1Prefix + encodeSection(header, intents)
	if c.Destination != (Destination{}) {
		metadata += " " + extensionPrefix + encodeSection(c.Destination, c.History)
	}
	reason := strings.ToValidUTF8(c.RetryReason[:min(len(c.RetryReason), maxRetryReasonBytes)], "")
	return strings.TrimSpace(metadata + " " + reason)
}

// ErrMetadata reports metadata that a loader wrote and this release cannot parse. Continuing would
// ignore an insert that may be in doubt.
var ErrMetadata = errors.New("the commit metadata is corrupt or from a newer loader; upgrade this loader, or reset the group's offsets")

// ParseCommit parses a committed offset and its metadata. Metadata from another program is ignored.
func ParseCommit(committedOffset int64, metadata string) (Commit, error) {
	if !strings.HasPrefix(metadata, metadataPrefix) {
		return Commit{Offset: committedOffset}, nil
	}
	text, isV1 := strings.CutPrefix(metadata, metadataV1Prefix)
	if !isV1 {
		return Commit{}, ErrMetadata
	}
	commit, err := parseCommitV1(committedOffset, text)
	if err != nil {
		return Commit{}, fmt.Errorf("%w: %w", ErrMetadata, err)
	}
	return commit, nil
}

func parseCommitV1(committedOffset int64, text string) (Commit, error) {
	section, optionalFields, _ := strings.Cut(text, " ")
	header, intents, err := decodeSection[commitV1, intentV1](section)
	if err != nil {
		return Commit{}, err
	}
	commit := Commit{Offset: committedOffset, TopicID: header.TopicID, ProcessID: header.ProcessID, RetryReason: optionalFields}
	// The offsets differ if a tool has moved the offset and kept the metadata.
	if header.Offset == committedOffset {
		commit.MinBatchID, commit.BackfilledOffsetCount = header.MinBatchID, header.BackfilledOffsetCount
	}
	for _, intent := range intents {
		commit.Intents = append(commit.Intents, intent.toIntent())
	}
	if extension, found := strings.CutPrefix(optionalFields, extensionPrefix); found {
		section, commit.RetryReason, _ = strings.Cut(extension, " ")
		commit.Destination, commit.History, err = decodeSection[Destination, Segment](section)
	}
	return commit, err
}

// FilterByTopicID omits the commits that belong to an earlier topic with the same name.
func (cs Commits) FilterByTopicID(topicID offset.TopicID) Commits {
	result := Commits{}
	for tp, commit := range cs {
		if commit.TopicID == topicID || commit.TopicID == (offset.TopicID{}) {
			result[tp] = commit
		}
	}
	return result
}

// Equal reports whether two commits have the same offset and metadata.
func (c Commit) Equal(other Commit) bool { return c.Metadata() == other.Metadata() }
