package localrun

import (
	"context"
	"fmt"
	"strings"

	"github.com/barge/barge/cmd/barge/internal/progress"
	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/store"
)

var caller = api.Caller{Workspace: config.DefaultWorkspace}

// session runs the pending rows of a Job on its in-process server.
type session struct {
	job     *Job
	plan    *plan
	display *progress.Display

	store      *store.Store
	rpc        *rpc.Client
	results    *export.Source
	membership *membership.Tracker
	serverDone <-chan struct{}

	chain retryChain
}

// retryChain is a run's batch followed by its retries; each is a retry of the previous element.
type retryChain []*api.Batch

func (c retryChain) last() *api.Batch { return c[len(c)-1] }

func (c retryChain) sumCost() (cost batch.Money) {
	for _, b := range c {
		cost += batch.Dollars(b.CostUSD)
	}
	return cost
}

// run returns once the last batch of the chain has ended.
func (s *session) run(ctx context.Context, state *runState) error {
	if err := s.loadChain(ctx); err != nil {
		return err
	}
	s.announceSelection()
	// The delivery mark decides between resuming and retrying. The batch's status
	// cannot, because the server may end the batch at any time after its start.
	if len(s.chain) > 0 && !state.isDelivered(s.plan.selectionID) {
		pendingRows := report.FormatCount(s.plan.pendingRowCount, "row")
		s.display.PrintMessage(fmt.Sprintf("Resuming an unfinished run of %s.", pendingRows))
		return s.waitForEnd(ctx)
	}
	if err := state.unmarkDelivered(s.plan.selectionID); err != nil {
		return err
	}
	if len(s.chain) > 0 {
		return s.retryFailedRows(ctx)
	}
	created, err := s.createBatch(ctx)
	if err != nil {
		return err
	}
	s.chain = append(s.chain, created)
	return s.waitForEnd(ctx)
}

// announceSelection says which rows are not run.
func (s *session) announceSelection() {
	p := s.plan
	var sources []string
	if len(p.pilotPaths) > 0 {
		sources = append(sources, "the pilot")
	}
	if s.job.Reuse != "" {
		sources = append(sources, s.job.Reuse)
	}
	rowCount := p.pendingRowCount
	if p.sample == nil {
		rowCount -= p.SkippedRows
	}
	if len(sources) > 0 {
		s.display.PrintMessage(fmt.Sprintf(
			"Reusing %s from %s; %s to run.",
			report.FormatCount(
				p.countReusedRows(),
				"result",
			),
			strings.Join(sources, " and "),
			report.FormatCount(rowCount, "row"),
		))
	}
}

func (s *session) retryFailedRows(ctx context.Context) error {
	if err := s.waitForEnd(ctx); err != nil { // a repair leaves a batch for the server to end
		return err
	}
	failedCount := report.CountRetryable(s.chain.last())
	if failedCount == 0 {
		return nil
	}
	s.display.PrintMessage(fmt.Sprintf("Retrying the %s that failed last time.", report.FormatCount(failedCount, "row")))
	retry, err := api.RetryBatch.Call(ctx, s.rpc, caller, api.RetryBatchRequest{ID: s.chain.last().ID})
	if err != nil {
		return err
	}
	s.chain = append(s.chain, retry)
	return s.waitForEnd(ctx)
}

// loadChain follows retry_of, since the order of ids depends on the clock.
func (s *session) loadChain(ctx context.Context) error {
	catalog := s.store.Catalog
	if err := catalog.Sync(ctx); err != nil {
		return err
	}
	retryOf := map[string]string{}
	for entry := range catalog.Batches(store.NewestFirst, "") {
		retryOf[entry.RetryOf] = entry.ID
	}
	for id := retryOf[""]; id != ""; id = retryOf[id] {
		b, err := api.GetBatch.Call(ctx, s.rpc, caller, api.ByID{ID: id})
		if err != nil {
			return err
		}
		s.chain = append(s.chain, b)
	}
	return nil
}

func (s *session) writeFinalOutput(ctx context.Context, state *runState, runSummary *summary) error {
	first, err := s.results.Open(ctx, caller, s.chain[0].ID)
	if err != nil {
		return err
	}
	runSummary.sampleDuration = first.Record.EndedAt.Sub(first.Record.CreatedAt)
	if s.plan.sample != nil {
		if err := savePilotResults(s.plan, state, first.Merged(ctx)); err != nil {
			return fmt.Errorf("keep the pilot's results for the full run: %w", err)
		}
	}
	return s.job.writeOutput(s.plan, state, first.Merged(ctx))
}
