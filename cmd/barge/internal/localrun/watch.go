package localrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
)

const (
	redrawInterval = 200 * time.Millisecond
	// minOutageTime is how long an upstream that has never worked may send errors before a run stops.
	minOutageTime = 5 * time.Second
)

var errBudgetReached = errors.New("the run has reached its budget")

// waitForEnd shows progress until the last batch ends. It fails if the budget is reached or an upstream is
// misconfigured.
func (s *session) waitForEnd(ctx context.Context) error {
	redraw := time.NewTicker(redrawInterval)
	defer redraw.Stop()
	for !s.chain.last().Status.HasEnded() {
		if err := s.waitForUpdate(ctx, redraw.C); err != nil {
			return err
		}
		isSpent := s.isBudgetSpent() // first, so that the cost of b is no older
		b, err := api.GetBatch.Call(ctx, s.rpc, caller, api.ByID{ID: s.chain.last().ID})
		if err != nil {
			return err
		}
		s.chain[len(s.chain)-1] = b
		if b.Waiting != nil && b.Waiting.Reason == batch.WaitBudget && b.InFlight == 0 && isSpent {
			return fmt.Errorf("%w of %s, with %s spent and %s left; raise --budget to continue", errBudgetReached,
				report.FormatDollars(*s.job.BudgetUSD), report.FormatDollars(s.chain.sumCost().USD()),
				report.FormatCount(countUnfinished(b.RequestCounts), "row"))
		}
		s.display.Show(b)
	}
	return nil
}

// isBudgetSpent is false while rows wait only for the reservations of others.
func (s *session) isBudgetSpent() bool {
	return s.job.BudgetUSD != nil && s.store.Catalog.GetCost(caller.Workspace, "") >= batch.Dollars(*s.job.BudgetUSD)
}

// waitForUpdate returns as soon as the batch has ended, or else at the next tick of redraws.
func (s *session) waitForUpdate(ctx context.Context, redraws <-chan time.Time) error {
	catalog := s.store.Catalog
	for {
		changed := catalog.Changed()
		heartbeat := s.membership.HeartbeatReceived()
		if entry := catalog.Batch(s.chain.last().ID); entry != nil && entry.Status.HasEnded() {
			return nil
		}
		select {
		case <-changed:
		case <-heartbeat:
			if err := s.checkUpstreams(); err != nil {
				return err
			}
		case <-redraws:
			return nil
		case <-s.serverDone:
			return errors.New("the services stopped")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *session) checkUpstreams() error {
	for _, executor := range s.membership.LiveExecutors() {
		for _, model := range s.plan.Models {
			routes := listRoutes(s.job.Config, model.Name, s.plan.Endpoint)
			if err := checkUpstreamConfig(routes, executor.Upstreams); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkUpstreamConfig returns an error for a misconfigured upstream, and nil for an outage, during which the run waits.
// routes are a model's own route and those of its fallbacks.
func checkUpstreamConfig(routes []config.Route, states map[string]membership.UpstreamState) error {
	upstream := routes[0].Upstream
	suspension := states[upstream.Name].Suspension
	switch {
	case suspension != nil && suspension.Reason == batch.WaitUpstreamAuth && upstream.APIKey == "":
		return fmt.Errorf("the upstream %s requires a key (BARGE_UPSTREAM_KEY for --upstream, else its api_key): %s",
			upstream.Name, describeSuspension(suspension))
	case suspension != nil && suspension.Reason == batch.WaitUpstreamAuth:
		return fmt.Errorf("the upstream %s rejected its key: %s", upstream.Name, describeSuspension(suspension))
	case slices.ContainsFunc(routes, func(r config.Route) bool { return canRecover(states[r.Upstream.Name]) }):
		return nil
	case suspension.Reason == batch.WaitUpstreamBilling:
		return fmt.Errorf("the upstream %s has no credit: %s", upstream.Name, describeSuspension(suspension))
	}
	return fmt.Errorf("the upstream %s is not working: %s", upstream.Name, describeSuspension(suspension))
}

// describeSuspension prefers the upstream's own text, since every row of a run belongs to one user.
func describeSuspension(suspension *batch.Suspension) string {
	return cmp.Or(suspension.DetailFor(caller.Workspace), suspension.Message)
}

// canRecover reports whether the upstream may respond without a change of configuration. A slow first call and a rate
// limit are transient, and so is an outage of an upstream that has responded before, or has crashed.
func canRecover(state membership.UpstreamState) bool {
	if state.Suspension == nil {
		return true
	}
	switch state.Suspension.Reason {
	case batch.WaitUpstreamAuth:
		return false
	case batch.WaitUpstreamBilling:
		return !state.LastResponseAt.IsZero()
	case batch.WaitUpstreamDown:
		suspension := state.Suspension
		if suspension.Scope == batch.ScopeUpstream { // there is no connection
			return !state.LastResponseAt.IsZero() || state.HasConnected
		}
		isRecent := suspension.NextAttemptAt.Sub(suspension.Since) < minOutageTime
		return !state.LastResponseAt.IsZero() || state.InFlight > 0 || isRecent
	}
	return true
}
