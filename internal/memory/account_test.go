package memory

import "testing"

// growToQuota grows each account in turn until none can, as streams with a backlog do.
func growToQuota(accounts []*Account) {
	for range 1000 {
		for _, a := range accounts {
			a.Shrink(a.Quota())
			a.TryGrow(mebibyte / 4)
		}
	}
}

func TestBusyAccountsConvergeToEqualParts(t *testing.T) {
	budget, err := NewBudget(DefaultLimit, 200)
	if err != nil {
		t.Fatal(err)
	}
	accounts := []*Account{budget.NewBlockAccount()}
	growToQuota(accounts)
	aloneBytes := accounts[0].lease.Size()
	if aloneBytes < budget.blocks.Capacity()*3/5 {
		t.Errorf("one account has %d of %d bytes, expected most of them", aloneBytes, budget.blocks.Capacity())
	}
	accounts = append(accounts, budget.NewBlockAccount(), budget.NewBlockAccount(), budget.NewBlockAccount())
	growToQuota(accounts)
	for i, a := range accounts {
		if size := a.lease.Size(); size < aloneBytes/5 || size > aloneBytes*2/5 {
			t.Errorf("account %d has %d bytes, expected about a quarter of %d", i, size, aloneBytes)
		}
	}
	if available := budget.blocks.Available(); available < accounts[0].reservedBytes {
		t.Errorf("%d bytes are available, expected at least the reserved %d", available, accounts[0].reservedBytes)
	}
}

func TestRequiredLimitGrowsWithTheRoutes(t *testing.T) {
	for _, c := range []struct {
		limitMiB, routeCount int
		isAccepted           bool
	}{{64, 1, true}, {63, 1, false}, {164, 200, true}, {163, 200, false}, {512, 897, true}, {512, 898, false}} {
		if _, err := NewBudget(c.limitMiB*mebibyte, c.routeCount); (err == nil) != c.isAccepted {
			t.Errorf("%d routes in %d MiB: error %v", c.routeCount, c.limitMiB, err)
		}
	}
}
