package leader

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/natsutil/natstest"
)

func TestCheckLeaseFailsOnceTheTermHasExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var elector Elector
		elector.termExpiries.Store("role", time.Now().Add(termTTL))
		if err := elector.CheckLease("role"); err != nil {
			t.Errorf("CheckLease within the term: %v", err)
		}
		time.Sleep(termTTL + time.Millisecond)
		if err := elector.CheckLease("role"); !errors.Is(err, ErrLeaseLost) {
			t.Errorf("CheckLease after the term = %v, expected ErrLeaseLost", err)
		}
	})
}

func TestRunTermExcludesOtherProcessesUntilItReturns(t *testing.T) {
	client := natstest.NewClient(t)
	leases := natstest.NewBucket(t, client)
	isStandbyElected := func() (isElected bool) {
		err := NewElector(client, leases, "standby").runTerm(t.Context(), "role", func(context.Context) error {
			isElected = true
			return nil
		})
		if err != nil {
			t.Error(err)
		}
		return isElected
	}
	errWork := errors.New("work failed")
	err := NewElector(client, leases, "leader").runTerm(t.Context(), "role", func(context.Context) error {
		if isStandbyElected() {
			t.Error("the standby was elected during the leader's term")
		}
		return errWork
	})
	if !errors.Is(err, errWork) {
		t.Errorf("runTerm = %v, expected %v", err, errWork)
	}
	if !isStandbyElected() {
		t.Error("the standby was not elected after the leader's term")
	}
}

func TestListRolesReportsLeadershipAndRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		elector := NewElector(&natsutil.Client{Embedded: true, Log: slog.New(slog.DiscardHandler)}, nil, "process")
		assertRoles := func(expected map[string]RoleStatus) {
			t.Helper()
			synctest.Wait()
			if actual := elector.ListRoles(); !maps.Equal(actual, expected) {
				t.Errorf("ListRoles = %v, expected %v", actual, expected)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		workErrors := make(chan error)
		go elector.Lead(ctx, "role", func(context.Context) error { return <-workErrors })
		assertRoles(map[string]RoleStatus{"role": {IsLeader: true}})
		workErrors <- errors.New("work failed")
		assertRoles(map[string]RoleStatus{"role": {RestartCount: 1}})
		time.Sleep(restartDelay)
		assertRoles(map[string]RoleStatus{"role": {IsLeader: true, RestartCount: 1}})
		cancel()
		close(workErrors)
		assertRoles(nil)
	})
}
