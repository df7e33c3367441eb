package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loader/internal/consumer"
	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/offset"
)

// PeerDetector finds peers: groups other than the route's own two that load its topic into its table.
//
// Two groups that do so at the same time would each load every record. A member therefore writes its
// destination into its commits, and then searches for groups with that destination that have members.
// Of two that start together, at least one sees the other.
type PeerDetector struct {
	kafka  *kafka.Client
	groups *Groups

	// The search runs once for each assignment and destination, because a later peer finds this member.
	claimedAssignment  *consumer.Assignment
	claimedDestination delivery.Destination
	claimedPeers       []delivery.PeerCommits
}

type peerGroup struct {
	name  string
	state delivery.LiveGroupState
}

func isBackfillGroup(name string) bool { return strings.HasSuffix(name, backfillGroupSuffix) }

// groupConflictError reports a peer that has members.
type groupConflictError struct{ peer, topic, table string }

func newGroupConflictError(peer string, b *Binding) groupConflictError {
	return groupConflictError{peer: peer, topic: b.Topic.Name, table: b.TableName()}
}

func (e groupConflictError) Error() string {
	return fmt.Sprintf("group %q is already loading topic %q into %s, so every record would load twice; "+
		"give --group %s to share the work, or stop that group first", e.peer, e.topic, e.table, strings.TrimSuffix(e.peer, backfillGroupSuffix))
}

func (d *PeerDetector) findPeers(ctx context.Context, b *Binding, partitions []offset.TopicPartition) ([]peerGroup, error) {
	names, err := d.kafka.FindGroupsLoading(ctx, b.Topic, partitions, b.Table.Destination())
	if err != nil {
		return nil, err
	}
	var peers []peerGroup
	for _, name := range names {
		if name == d.groups.LiveName || name == d.groups.BackfillName {
			continue
		}
		// If the group has no members, its commits are final.
		state, err := delivery.FetchLiveGroupState(ctx, GroupReader{kafka: d.kafka, name: name, topic: b.Topic})
		if err != nil {
			return nil, err
		}
		peers = append(peers, peerGroup{name: name, state: state})
	}
	return peers, nil
}

func listPeerCommits(peers []peerGroup) (commits []delivery.PeerCommits) {
	for _, peer := range peers {
		commits = append(commits, delivery.PeerCommits{Commits: peer.state.Commits, IsBackfill: isBackfillGroup(peer.name)})
	}
	return commits
}

// CheckNoLivePeer is the check before joining, which does not disturb a peer that is running.
func (d *PeerDetector) CheckNoLivePeer(ctx context.Context, b *Binding) error {
	peers, err := d.findPeers(ctx, b, b.Topic.ListPartitions())
	for _, peer := range peers {
		if peer.state.HasMembers && !isBackfillGroup(peer.name) {
			return fatalError{newGroupConflictError(peer.name, b)}
		}
	}
	return err
}

// Claim is a member's intention to load some partitions.
type Claim struct {
	Group      string
	Assignment *consumer.Assignment
	Starts     []delivery.Start
	// Commits is those of Group.
	Commits delivery.Commits
}

// ClaimDestination records the destination in the commits of the starts, and returns the peers if none
// has members. Otherwise a backfill, or else the group with the later name, stops, and the other retries.
func (d *PeerDetector) ClaimDestination(ctx context.Context, b *Binding, claim Claim) ([]delivery.PeerCommits, error) {
	destination := b.Table.Destination()
	if d.claimedAssignment == claim.Assignment && d.claimedDestination == destination {
		return d.claimedPeers, nil
	}
	if err := commitDestination(ctx, b, claim); err != nil {
		return nil, err
	}
	peers, err := d.findPeers(ctx, b, claim.Assignment.Partitions)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(peers, func(peer peerGroup) bool { return peer.state.HasMembers }); i >= 0 {
		conflict := newGroupConflictError(peers[i].name, b)
		if mustYield(claim.Group, peers[i].name) {
			return nil, fatalError{conflict}
		}
		return nil, conflict
	}
	d.claimedAssignment, d.claimedDestination, d.claimedPeers = claim.Assignment, destination, listPeerCommits(peers)
	return d.claimedPeers, nil
}

func mustYield(group, peer string) bool {
	if isBackfillGroup(group) != isBackfillGroup(peer) {
		return isBackfillGroup(group)
	}
	return group > peer
}

func commitDestination(ctx context.Context, b *Binding, claim Claim) error {
	destination, changed := b.Table.Destination(), delivery.Commits{}
	for _, start := range claim.Starts {
		commit, found := claim.Commits[start.TopicPartition]
		if !found {
			commit.Offset = start.From
		}
		if commit.Destination != destination {
			// Another backfill would take a changed commit as proof that its backfilled offsets are loaded.
			commit.TopicID, commit.Destination, commit.BackfilledOffsetCount = b.Topic.ID, destination, 0
			changed[start.TopicPartition] = commit
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return claim.Assignment.Commit(ctx, changed)
}

// FetchHistories returns what the route's groups and their peers have delivered.
func (d *PeerDetector) FetchHistories(ctx context.Context, b *Binding) (delivery.Histories, error) {
	commits, err := d.groups.FetchCommits(ctx, b.Topic)
	if err != nil {
		return nil, err
	}
	peers, err := d.findPeers(ctx, b, b.Topic.ListPartitions())
	if err != nil {
		return nil, err
	}
	commits.Peers = listPeerCommits(peers)
	return commits.MergeHistories(), nil
}
