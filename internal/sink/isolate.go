package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"loader/internal/clickhouse"
	"loader/internal/offset"
)

// sampleSize is the number of records that are inserted individually in the search for one that a stage accepts.
const sampleSize = 16

// isolator finds the records that each stage of a sandbox rejects.
type isolator struct {
	sandbox *sandbox
	records recordSet
	// loadControls returns other records, of which an accepted one proves that a stage works. If it is
	// nil, up to sampleSize records that all fail are rejected without that proof.
	loadControls func() (recordSet, error)
}

// stageResult has the records that one stage rejects.
type stageResult struct {
	stage *stage
	// causes has the records that fail in the stage itself, and missing also has those that never reach the stage.
	causes  map[offset.Position]*clickhouse.ServerError
	missing map[offset.Position]bool
}

func (r stageResult) formatReason(cause *clickhouse.ServerError) string {
	return fmt.Sprintf("%s fails with code %d", r.stage, cause.Code)
}

func listTargetNames(results []stageResult, include func(stageResult) bool) []string {
	var names []string
	for _, result := range results {
		if name := result.stage.view.Target.String(); include(result) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func formatPlacement(present, absent []string) string {
	return fmt.Sprintf("the record is in %s, and missing from %s", cmp.Or(strings.Join(present, ", "), "no table"), strings.Join(absent, ", "))
}

// testStages returns a result for each stage. A record is tested on a stage only if the stage's ancestors accept it.
func (iso isolator) testStages(ctx context.Context, includeTable bool) ([]stageResult, error) {
	var results []stageResult
	for _, s := range iso.sandbox.stages {
		result := stageResult{stage: s, missing: map[offset.Position]bool{}}
		if s.parent != nil {
			maps.Copy(result.missing, results[slices.Index(iso.sandbox.stages, s.parent)].missing)
		}
		if s.parent != nil || includeTable {
			candidates := slices.DeleteFunc(slices.Clone(iso.records.positions), func(p offset.Position) bool { return result.missing[p] })
			var err error
			if result.causes, err = iso.findRejected(ctx, s, candidates); err != nil {
				return nil, err
			}
		}
		for position := range result.causes {
			result.missing[position] = true
		}
		results = append(results, result)
	}
	return results, nil
}

// tryInsert inserts records. It returns an error that their values may have caused as rejection, and any other as err.
func (iso isolator) tryInsert(
	ctx context.Context, s *stage, set recordSet, positions []offset.Position,
) (rejection *clickhouse.ServerError, err error) {
	err = iso.sandbox.insert(ctx, s, set.selectRows(positions))
	if !clickhouse.MayBeValueError(err) {
		return nil, err
	}
	rejection, _ = errors.AsType[*clickhouse.ServerError](err)
	return rejection, nil
}

func (iso isolator) findRejected(
	ctx context.Context, s *stage, candidates []offset.Position,
) (map[offset.Position]*clickhouse.ServerError, error) {
	rejection, err := iso.tryInsert(ctx, s, iso.records, candidates)
	if rejection == nil && !clickhouse.IsServerError(err) {
		return nil, err
	}
	// A statement that fails without rows proves nothing: the view may be broken, or the sandbox may
	// be missing a grant that the view has. The real insert shows which.
	emptyErr := iso.sandbox.insert(ctx, s, iso.records.selectRows(nil))
	if clickhouse.IsServerError(emptyErr) {
		return nil, nil
	}
	if emptyErr != nil || err != nil {
		return nil, errors.Join(emptyErr, err)
	}
	checkStage, err := iso.findControl(ctx, s, candidates, rejection)
	if err != nil {
		return nil, err
	}
	suspects, err := iso.findSuspects(ctx, s, candidates)
	if err != nil {
		return nil, err
	}
	// A stage that breaks during the search yields false positives. Each suspect is therefore tested
	// again, between two proofs that the stage works.
	if err := checkStage(); err != nil {
		return nil, err
	}
	causes := map[offset.Position]*clickhouse.ServerError{}
	for _, position := range suspects {
		cause, err := iso.tryInsert(ctx, s, iso.records, []offset.Position{position})
		if err != nil {
			return nil, err
		}
		if cause != nil {
			causes[position] = cause
		}
	}
	return causes, checkStage()
}

// findControl finds a record that the stage accepts, and returns a function that inserts that record again.
func (iso isolator) findControl(
	ctx context.Context, s *stage, candidates []offset.Position, cause *clickhouse.ServerError,
) (checkStage func() error, err error) {
	isTableRule := s.parent == nil && clickhouse.IsValueError(cause)
	if isTableRule || iso.loadControls == nil && len(candidates) <= sampleSize {
		return func() error { return nil }, nil
	}
	brokenErr := fmt.Errorf("%s fails on every record that was tried: %w", s, cause)
	set := recordSet{positions: candidates, selectRows: iso.records.selectRows}
	control, err := iso.sampleUntilAccepted(ctx, s, set)
	if control == nil && err == nil && iso.loadControls != nil {
		if set, err = iso.loadControls(); err != nil {
			return nil, err
		}
		control, err = iso.sampleUntilAccepted(ctx, s, set)
	}
	if err != nil {
		return nil, err
	}
	if control == nil {
		return nil, brokenErr
	}
	return func() error {
		rejection, err := iso.tryInsert(ctx, s, set, control)
		if rejection != nil {
			return brokenErr
		}
		return err
	}, nil
}

// sampleUntilAccepted returns a slice of one accepted record, or nil.
func (iso isolator) sampleUntilAccepted(ctx context.Context, s *stage, set recordSet) ([]offset.Position, error) {
	order := rand.Perm(len(set.positions))
	for _, i := range order[:min(sampleSize, len(order))] {
		rejection, err := iso.tryInsert(ctx, s, set, set.positions[i:i+1])
		if err != nil || rejection == nil {
			return set.positions[i : i+1], err
		}
	}
	return nil, nil
}

// findSuspects bisects a window of records to its first failure, and sizes the next window by the
// distance to that failure. k failures among n records take about k * (log2(n/k) + 2) inserts.
func (iso isolator) findSuspects(ctx context.Context, s *stage, remaining []offset.Position) ([]offset.Position, error) {
	var suspects []offset.Position
	for windowSize := len(remaining); len(remaining) > 0; {
		window := remaining[:min(windowSize, len(remaining))]
		rejection, err := iso.tryInsert(ctx, s, iso.records, window)
		if err != nil {
			return nil, err
		}
		if rejection == nil {
			remaining = remaining[len(window):]
			windowSize *= 2
			continue
		}
		index, err := iso.bisect(ctx, s, window)
		if err != nil {
			return nil, err
		}
		suspects = append(suspects, window[index])
		remaining = remaining[index+1:]
		windowSize = (len(window)/2+index)/2 + 1
	}
	return suspects, nil
}

// bisect returns the index of the first failing record in a window that the stage rejects.
func (iso isolator) bisect(ctx context.Context, s *stage, window []offset.Position) (index int, err error) {
	for len(window) > 1 {
		half := len(window) / 2
		rejection, err := iso.tryInsert(ctx, s, iso.records, window[:half])
		if err != nil {
			return 0, err
		}
		if rejection != nil {
			window = window[:half]
		} else {
			window = window[half:]
			index += half
		}
	}
	return index, nil
}
