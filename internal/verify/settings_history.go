package verify

import (
	"context"
	"errors"
	"slices"

	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/pipeline"
)

// settingsHistory determines, from commit metadata, which records were loaded with the settings of this
// verification. It fetches the commits on first use, so a range without differences costs no request.
type settingsHistory struct {
	fingerprint    uint32
	groups         []pipeline.GroupReader
	fetchHistories func(context.Context) (delivery.Histories, error)

	isFetched          bool
	sameSettingsRanges offset.Ranges
}

func (h *settingsHistory) fetchRanges(ctx context.Context) error {
	if h.isFetched {
		return nil
	}
	histories, err := h.fetchHistories(ctx)
	if err != nil {
		return err
	}
	h.sameSettingsRanges, h.isFetched = histories.FindRangesWithSettings(h.fingerprint), true
	return nil
}

// hasSameSettings reports whether the record is known to have been loaded with the same settings and columns.
func (h *settingsHistory) hasSameSettings(ctx context.Context, position offset.Position) (bool, error) {
	err := h.fetchRanges(ctx)
	return h.sameSettingsRanges.Contains(position), err
}

// hasOnlyOtherSettings reports whether the route has loaded rows, but none that are known to have the same settings.
func (h *settingsHistory) hasOnlyOtherSettings(ctx context.Context) (bool, error) {
	err := h.fetchRanges(ctx)
	if err != nil || len(h.sameSettingsRanges) > 0 {
		return false, err
	}
	for _, group := range h.groups {
		commits, err := group.FetchCommits(ctx)
		// A principal without an ACL for the backfill group cannot have backfilled.
		if err != nil && !errors.Is(err, kafka.ErrGroupAuthorizationFailed) {
			return false, err
		}
		for _, commit := range commits {
			if mayHaveLoadedRows(commit) {
				return true, nil
			}
		}
	}
	return false, nil
}

// mayHaveLoadedRows is true for any commit past offset 0, unless its history shows that nothing was loaded.
func mayHaveLoadedRows(commit delivery.Commit) bool {
	if commit.Destination == (delivery.Destination{}) {
		return commit.Offset > 0
	}
	return slices.ContainsFunc(commit.History, func(s delivery.Segment) bool { return s.Settings != 0 })
}
