package ratelimit

import (
	"time"

	"github.com/barge/barge/executor/internal/upstream"
)

// QuotaTracker stops the calls for one model before they exceed the quotas in its response headers.
type QuotaTracker struct {
	requests, tokens quota
	lastApplied      int64 // requestsConsumed of the latest call whose quotas were applied
}

// quota lets consumed rise to maxConsumed until resetAt.
type quota struct {
	consumed, maxConsumed int64
	resetAt               time.Time
}

// Reservation records what Reserve charged for a call. Pass it to Settle.
type Reservation struct {
	start                            time.Time
	requestsConsumed, tokensConsumed int64 // totals at its start, including this call
}

// NextCallAt returns the earliest time at which a call may start.
func (t *QuotaTracker) NextCallAt() time.Time {
	return maxTime(t.requests.nextCallAt(), t.tokens.nextCallAt())
}

// Reserve charges a call that starts now.
func (t *QuotaTracker) Reserve(tokens int64, now time.Time) Reservation {
	t.requests.consumed++
	t.tokens.consumed += tokens
	return Reservation{start: now, requestsConsumed: t.requests.consumed, tokensConsumed: t.tokens.consumed}
}

// Settle applies this executor's share of the quotas in a call's response, unless a later call's have been applied.
func (t *QuotaTracker) Settle(reservation Reservation, quotas upstream.Quotas, executorCount int) {
	if reservation.requestsConsumed > t.lastApplied {
		t.lastApplied = reservation.requestsConsumed
		t.requests.apply(quotas.Requests, reservation.requestsConsumed, reservation.start, executorCount)
		t.tokens.apply(quotas.Tokens, reservation.tokensConsumed, reservation.start, executorCount)
	}
}

func (q *quota) nextCallAt() time.Time {
	if q.consumed >= q.maxConsumed {
		return q.resetAt
	}
	return time.Time{}
}

// apply treats reported as measured at start, the start of the call whose response reported it.
func (q *quota) apply(reported upstream.Quota, consumedAtStart int64, start time.Time, executorCount int) {
	if reported.Reset > 0 {
		q.maxConsumed = consumedAtStart + min(reported.Remaining, 1<<50)/int64(max(executorCount, 1))
		q.resetAt = start.Add(reported.Reset)
	}
}
