package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/schema"
)

const (
	minPollInterval     = 50 * time.Millisecond
	defaultPollInterval = time.Minute // while the part's upstream is not configured
	// providerRetention is how long providers retain results.
	providerRetention = 31 * 24 * time.Hour
	saveTimeout       = 30 * time.Second
)

// partWorker runs the state machine of one part, until its data at the provider is deleted.
type partWorker struct {
	batch            *batchState
	term             *termState
	storage          *storage
	config           *config.Live
	schemas          *schema.Cache
	log              *slog.Logger
	soleProcessSince time.Time // see leader

	part   *native.Part
	client *upstreamClient // as of the current step; nil if the upstream is not configured
	api    provider.API

	pollingSince     time.Time // the poll interval is proportional to the time elapsed since this
	isAccepted       bool      // the provider has validated the part
	isCancelSignaled bool      // a sleep has already ended early because of shouldCancel
	isOversized      bool      // its only row exceeds the provider's queue limit

	// These distinguish a loss from a transient fault. A mistake would bill rows twice.
	missingSince           time.Time
	lastDownload           provider.DownloadStats
	identicalDownloadCount int
	foreignBatchIDs        map[string]bool // provider batches proven to belong to others
}

// pendingError is a retryable error from partWorker.runStep. Its text is shown in the batch's waiting.message.
type pendingError string

func (e pendingError) Error() string { return string(e) }

func newPendingError(format string, args ...any) error {
	return pendingError(fmt.Sprintf(format, args...))
}

func needsWorker(part *native.Part) bool { return part.State != native.Live && !part.CleanedUp }

func (w *partWorker) run(ctx context.Context) error {
	for needsWorker(w.part) {
		previousState := w.part.State
		err := w.runStep(ctx)
		if errors.Is(err, native.ErrFenced) || ctx.Err() != nil {
			return err
		}
		nextStepAt := w.computeNextStepTime(err)
		w.reportStepError(err, nextStepAt)
		if w.part.State != previousState {
			w.pollingSince = time.Now()
		} else if needsWorker(w.part) {
			w.waitForNextStep(ctx, nextStepAt)
		}
	}
	return nil
}

func (w *partWorker) runStep(ctx context.Context) error {
	ctx, releaseMemory := w.storage.buffers.NewContext(ctx, buffer.Responses, w.batch.workspace)
	defer releaseMemory()
	err := panics.Catch(func() error { return w.advanceState(ctx) })
	_, isProviderError := provider.AsOutcome(err)
	_, isPending := errors.AsType[pendingError](err)
	if !isProviderError && !isPending || time.Since(w.part.CreatedAt) <= providerRetention {
		return err
	}
	w.log.Error("abandoning a part that is older than the provider's retention", "provider_batch", w.part.ProviderID)
	if w.part.IsOpen() {
		return w.releaseRows(ctx)
	}
	return w.savePart(ctx, func(part *native.Part) { part.CleanedUp = true }, nil)
}

func (w *partWorker) advanceState(ctx context.Context) error {
	w.client = w.term.readLocked(func() *upstreamClient { return w.term.clients.getClient(w.part.Upstream) })
	if w.client == nil {
		const format = "Rows are at the upstream %s, which has left the configuration. Put it back to get their results."
		return newPendingError(format, w.part.Upstream)
	}
	w.api = w.client.newPartAPI(w.batch.readRecord(), w.part)
	switch w.part.State {
	case native.Uploading: // its sender stopped before the create
		return w.releaseRows(ctx)
	case native.Creating:
		return w.reconcileCreate(ctx)
	case native.Running:
		return w.pollBatch(ctx)
	default:
		return w.deleteProviderFiles(ctx)
	}
}

// reportStepError sets or clears the part's wait reason.
func (w *partWorker) reportStepError(err error, nextStepAt time.Time) {
	var wait *batch.NativeWait
	if outcome, isProviderError := provider.AsOutcome(err); isProviderError {
		wait = newOutcomeWait(outcome, w.part.Upstream, w.batch.workspace)
	} else if _, isPending := errors.AsType[pendingError](err); isPending {
		wait = newWait(batch.WaitProvider, batch.ScopeBatch, w.part.Upstream, err.Error())
	} else if err != nil {
		wait = newWait(batch.WaitStalled, batch.ScopeServer, "", "The provider's results cannot be stored: "+err.Error())
	}
	previous := w.term.readLocked(func() *batch.NativeWait { return w.batch.partErrors[w.part.Number] })
	switch {
	case wait != nil && w.part.IsOpen():
		if previous == nil || previous.Reason != wait.Reason {
			w.log.Warn("part is waiting", "provider_batch", w.part.ProviderID, "reason", wait.Reason)
		}
		wait.NextAttemptAt = nextStepAt
		w.batch.update(func() { w.batch.partErrors[w.part.Number] = inheritSince(previous, wait) })
	case previous != nil:
		w.batch.update(func() { delete(w.batch.partErrors, w.part.Number) })
	}
}

// computeNextStepTime applies the poll interval, and the Retry-After of the last step's error.
func (w *partWorker) computeNextStepTime(stepErr error) time.Time {
	maxInterval := defaultPollInterval
	if w.client != nil {
		maxInterval = w.client.settings.Native.PollInterval
	}
	interval := min(max(time.Since(w.pollingSince)/4, minPollInterval), maxInterval)
	if outcome, isProviderError := provider.AsOutcome(stepErr); isProviderError {
		interval = max(interval, outcome.RetryAfter)
	}
	return time.Now().Add(interval)
}

// waitForNextStep sleeps until nextStepAt. It returns early at a reload, and once when shouldCancel becomes true.
func (w *partWorker) waitForNextStep(ctx context.Context, nextStepAt time.Time) {
	reloaded := w.config.Reloaded()
	for time.Now().Before(nextStepAt) {
		recordChanged := w.batch.recordChanged.Next()
		wakeAt := nextStepAt
		if w.client != nil && w.part.State == native.Running && !w.isCancelSignaled {
			record := w.batch.readRecord()
			if w.shouldCancel(record) {
				w.isCancelSignaled = true
				w.pollingSince = time.Now()
				return
			}
			rescueAt := computeRescueTime(record, w.getCurrentSettings(), time.Now())
			if !rescueAt.IsZero() && rescueAt.Before(wakeAt) {
				wakeAt = rescueAt
			}
		}
		select {
		case <-recordChanged:
		case <-time.After(time.Until(wakeAt)):
		case <-reloaded:
			return
		case <-ctx.Done():
			return
		}
	}
}

// getQueue returns the queue of the part's model. The caller holds term.mu.
func (w *partWorker) getQueue() *modelQueue { return w.batch.getQueue(w.part.Model) }

func (w *partWorker) shouldCancel(record *batch.Record) bool {
	return record.IsStopped() || isRescueDue(record, w.getCurrentSettings(), time.Now())
}

// getCurrentSettings includes a reload during the current step, because a cancel at the provider cannot be undone.
func (w *partWorker) getCurrentSettings() *config.Upstream {
	return cmp.Or(w.config.Get().Upstreams[w.part.Upstream], w.client.settings)
}

// savePart stores a change to the part, then calls onSaved, which may be nil, in
// the same critical section that publishes the change. It ignores the
// cancellation of ctx: a provider's latest response is worth storing, and a newer
// leader's write wins regardless.
func (w *partWorker) savePart(ctx context.Context, change func(*native.Part), onSaved func()) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	next := *w.part
	change(&next)
	saved, err := w.storage.parts.Replace(ctx, next)
	if err != nil {
		return err
	}
	w.part = saved
	w.batch.update(func() {
		index := slices.IndexFunc(w.batch.parts, func(part *native.Part) bool { return part.ID == saved.ID })
		w.batch.parts[index] = saved
		if onSaved != nil {
			onSaved()
		}
	})
	return nil
}
