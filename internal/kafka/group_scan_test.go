package kafka

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestGroupListerSharesOnlyRequestsStartedAfterTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requestCount := 0
		lister := newGroupLister(func(context.Context) ([]string, error) {
			requestCount++
			time.Sleep(time.Second)
			return []string{strconv.Itoa(requestCount)}, nil
		})
		var callers sync.WaitGroup
		startCaller := func(expected string) {
			callers.Go(func() {
				names, err := lister.listGroups(t.Context())
				if err != nil || !slices.Equal(names, []string{expected}) {
					t.Errorf("listGroups returned %q, %v; expected the result of request %s", names, err, expected)
				}
			})
		}
		startCaller("1")
		synctest.Wait()
		for range 100 {
			startCaller("2")
		}
		callers.Wait()
		startCaller("3")
		callers.Wait()
	})
}
