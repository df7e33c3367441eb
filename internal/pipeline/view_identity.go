package pipeline

import (
	"slices"

	"loader/internal/catalog"
)

// The server mixes each view's identity into the token of its target. That is the view's name after
// a CREATE or a restart, and its UUID after any ALTER of the view. A re-insert across such a change would
// count a batch twice in a target that has it. The server does not show which form is in use, so the
// route infers it from the changes that it sees.

// viewIdentities has, by catalog.ViewState.Key, the UUID of each view that is known to have been altered.
type viewIdentities map[string]string

// inferViewIdentities updates the identities from the previous description, which may be nil.
func inferViewIdentities(known viewIdentities, previous, current *catalog.Description) viewIdentities {
	var before []catalog.ViewState
	if previous != nil {
		before = previous.ListViews()
	}
	identities := viewIdentities{}
	for _, view := range current.ListViews() {
		wasAltered := slices.ContainsFunc(before, func(old catalog.ViewState) bool {
			return old.Key == view.Key && old.UUID == view.UUID && old.Fingerprint != view.Fingerprint
		})
		if view.ModifiedSinceStart && (wasAltered || known[view.Key] == view.UUID) {
			identities[view.Key] = view.UUID
		}
	}
	return identities
}
