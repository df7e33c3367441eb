package pipeline

import (
	"context"
	"regexp"
	"strings"

	"loader/internal/catalog"
	"loader/internal/delivery"
)

// countAlteredViewParts is called before an insert. If the server restarts, the counts can show that an
// altered view is missing the batch, so that a re-insert is safe under the view's new identity.
func countAlteredViewParts(ctx context.Context, b *Binding) (map[string]int64, error) {
	if len(b.viewIdentities) == 0 {
		return nil, nil
	}
	return b.Sink.Monitor.CountViewParts(ctx, func(key string) bool { return b.viewIdentities[key] != "" })
}

// viewReview decides whether a re-insert is safe for each view; see viewIdentities.
type viewReview struct {
	binding    *Binding
	commits    delivery.GroupCommits
	recoveries *recoveryLog
}

// ReviewRecoveryAction implements delivery.Table.
func (r viewReview) ReviewRecoveryAction(
	ctx context.Context, a delivery.Attempt, state delivery.TableState, action delivery.RecoveryOutcome,
) (delivery.RecoveryOutcome, error) {
	recovery := r.recoveries.findAttempt(a)
	own := recovery.own
	if own != nil && own.err == nil {
		return delivery.NoRepairNeeded, nil
	}
	if action != delivery.ViewsRepaired {
		return action, nil
	}
	unwritten, err := r.findUnwrittenViews(ctx, own)
	if err != nil {
		return "", err
	}
	for _, view := range r.binding.Table.ListViews() {
		switch {
		case unwritten[view.Key], !r.mayHaveNewIdentity(view, a, state, own):
		case r.isRetryReason(a, view.Name): // The view was broken, so it is probably missing the batch.
			recovery.isUnverified = true
		default:
			return delivery.ViewsUnverified, nil
		}
	}
	return action, nil
}

// findUnwrittenViews returns the keys of the views that are known to be missing the batch. own may be nil.
func (r viewReview) findUnwrittenViews(ctx context.Context, own *ownInsert) (map[string]bool, error) {
	if own == nil {
		return nil, nil
	}
	partCounts, err := r.binding.Sink.Monitor.CountViewParts(ctx, func(key string) bool {
		_, wasCounted := own.viewParts[key]
		return wasCounted
	})
	if err != nil {
		return nil, err
	}
	unwritten := map[string]bool{}
	for _, view := range r.binding.Table.ListViews() {
		partCount, isCounted := partCounts[view.Key]
		unwritten[view.Key] = isCounted && partCount == own.viewParts[view.Key] || namesFailedView(own.err.Error(), view.Name)
	}
	return unwritten, nil
}

func (r viewReview) mayHaveNewIdentity(view catalog.ViewState, a delivery.Attempt, state delivery.TableState, own *ownInsert) bool {
	if own == nil {
		return view.ModifiedAt.After(a.Began())
	}
	sentWith := own.viewIdentities[view.Key]
	return sentWith != r.binding.viewIdentities[view.Key] || sentWith != "" && state.ServerStart.After(a.Began())
}

// isRetryReason reports whether the last failure that an owner of the attempt committed was the view's.
func (r viewReview) isRetryReason(a delivery.Attempt, view string) bool {
	for _, commits := range r.commits.List() {
		for _, span := range commits.FindIntentRanges(a) {
			if namesFailedView(commits[span.TopicPartition].RetryReason, view) {
				return true
			}
		}
	}
	return false
}

func namesFailedView(errorText, view string) bool {
	// A space, a colon or a period ends the name.
	return regexp.MustCompile("while pushing to view " + regexp.QuoteMeta(view) + "[ :.]").MatchString(strings.ReplaceAll(errorText, "`", ""))
}
