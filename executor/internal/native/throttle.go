package native

import (
	"fmt"
	"strings"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/native"
)

// maxRejectionBackoffPolls is the maximum backoff after a rejection, in poll
// intervals. It is long because each retry uploads the part again.
const maxRejectionBackoffPolls = 10

func isQueueFull(outcome *upstream.Outcome) bool {
	if outcome.Kind == upstream.OutOfCredit {
		return false
	}
	message := strings.ToLower(outcome.Cause.Message)
	return outcome.Cause.Code == "token_limit_exceeded" || strings.Contains(message, "enqueued token")
}

func (w *partWorker) getMaxRejectionBackoff() time.Duration {
	return maxRejectionBackoffPolls * w.client.settings.Native.PollInterval
}

// throttleModel delays the model's next part after the provider's queue was full.
// If no other part occupies that queue, it also halves the part size. The caller holds term.mu.
func (w *partWorker) throttleModel(outcome *upstream.Outcome) {
	wait := newWait(batch.WaitProvider, batch.ScopeModel, w.part.Upstream, "The provider takes no more rows for now.")
	wait.Model = w.part.Model
	wait.Detail = fmt.Sprintf("The provider takes no more rows for now: %.300s", outcome.Cause.Message)
	wait.Workspace = w.batch.workspace
	throttle := w.client.getThrottle(w.part.UpstreamModel)
	throttle.backoff.recordFailure(wait, outcome.RetryAfter, w.getMaxRejectionBackoff())
	sharesQueue := func(other *native.Part) bool {
		return other.IsOpen() && other.ID != w.part.ID &&
			other.Upstream == w.part.Upstream && other.UpstreamModel == w.part.UpstreamModel
	}
	if w.part.Purpose == native.Control || w.term.containsPart(sharesQueue) {
		return
	}
	throttle.sizeLimit.recordRejection(w.part.Tokens)
	w.isOversized = w.part.RowCount == 1
	if queue := w.getQueue(); w.isOversized && len(queue.rows) == 0 {
		// A backoff longer than the model's lets other batches go first.
		queue.backoff.recordFailure(wait, 2*throttle.backoff.delay, w.getMaxRejectionBackoff())
	}
}

// recordAcceptance raises the size limits, and resets each backoff whose last failure preceded the part.
func (w *partWorker) recordAcceptance() {
	w.batch.update(func() {
		throttle := w.client.getThrottle(w.part.UpstreamModel)
		queue := w.getQueue()
		throttle.sizeLimit.recordAcceptance(w.part.Tokens)
		if w.part.Purpose != native.Control {
			queue.bisection.recordAcceptance(w.part)
		}
		for _, delay := range []*backoff{&w.client.outage, &throttle.backoff, &queue.backoff} {
			if w.part.CreatedAt.After(delay.lastFailureAt) {
				*delay = backoff{}
			}
		}
	})
}
