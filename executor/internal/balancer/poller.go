package balancer

import (
	"errors"
	"time"

	"github.com/barge/barge/executor/internal/loadsignal"
)

const (
	// Polls are urgent while a limit grows or other clients are present. An interval is at least pollCostFactor times
	// the duration of the last poll, up to retryInterval, because vLLM builds its metrics on its API's event loop.
	urgentPollInterval = 25 * time.Millisecond
	pollInterval       = 200 * time.Millisecond
	pollCostFactor     = 4
	// retryInterval follows a failed poll, and noSignalInterval one to which the server offered no signal.
	retryInterval    = time.Second
	noSignalInterval = time.Minute
	// maxFailureCount is how many consecutive polls fail before the latest load is discarded.
	maxFailureCount = 2
	// maxLoadAge is how long a load remains current without a newer one.
	maxLoadAge = 2 * time.Second
	// maxLoadWaitTime is how long a replica with no current load is limited to one call while it is polled.
	maxLoadWaitTime = 500 * time.Millisecond
)

// poller schedules the polls of one replica.
type poller struct {
	isPolling    bool
	startedAt    time.Time // of the latest poll
	previousAt   time.Time // when the poll before it started
	endedAt      time.Time
	nextAt       time.Time
	hasSignal    bool
	failureCount int
	awaitedUntil time.Time // zero unless calls wait for the next load
}

// needsLoad reports whether the server has never been polled, or its load is too old to start calls by.
func (p *poller) needsLoad(now time.Time) bool {
	return p.endedAt.IsZero() || p.hasSignal && now.Sub(p.endedAt) > maxLoadAge
}

func (p *poller) recordCallStart(inFlight int, now time.Time) {
	if inFlight == 0 && p.needsLoad(now) {
		p.awaitedUntil = now.Add(maxLoadWaitTime)
	}
}

func (p *poller) isAwaitingLoad(inFlight int, now time.Time) bool {
	return now.Before(p.awaitedUntil) || inFlight == 0 && p.needsLoad(now)
}

func (p *poller) isOverdue(now time.Time) bool {
	return p.isPolling && now.Sub(p.startedAt) > maxLoadAge
}

// BeginPoll reports whether the caller must now read the server's load and pass it to EndPoll. Otherwise retryAt is
// when to ask again; it is zero while the replica is idle or a poll is in progress.
func (r *Replica) BeginPoll(now time.Time) (isDue bool, retryAt time.Time) {
	p := &r.poller
	switch {
	case !r.settings.IsPolled || p.isPolling || r.InFlight()+r.heldSlotCount == 0:
		return false, time.Time{}
	case now.Before(p.nextAt):
		return false, p.nextAt
	}
	p.isPolling = true
	p.previousAt = p.startedAt
	p.startedAt = now
	r.history.endPeriod(now)
	return true, time.Time{}
}

// EndPoll reports the result of loadsignal.Reader.Read.
func (r *Replica) EndPoll(load loadsignal.Load, err error, now time.Time) {
	p := &r.poller
	p.isPolling = false
	p.awaitedUntil = time.Time{}
	p.endedAt = now
	defer r.history.endPeriod(now)
	if err != nil {
		r.recordPollFailure(err, now)
		return
	}
	if !p.hasSignal {
		r.validator = validator{isValid: true}
	}
	p.hasSignal = true
	p.failureCount = 0
	s := &sample{Load: load, requestedAt: p.startedAt, receivedAt: now, history: &r.history, peers: r.peers}
	s.sincePrevious = r.history.sumSince(p.previousAt)
	s.interval = p.startedAt.Sub(p.previousAt)
	s.isAtLimit = s.sincePrevious.peakInFlight >= r.slotLimit
	interval := pollInterval
	if r.applySample(s) && r.validator.isValid {
		interval = urgentPollInterval
	}
	p.nextAt = now.Add(max(interval, min(pollCostFactor*now.Sub(p.startedAt), retryInterval)))
	if r.heldSlotCount > 0 {
		p.nextAt = now
	}
}

func (r *Replica) recordPollFailure(err error, now time.Time) {
	p := &r.poller
	p.failureCount++
	r.heldSlotCount = 0
	r.isHeldDuringPoll = false
	switch {
	case errors.Is(err, loadsignal.ErrNoSignal):
		p.hasSignal = false
		p.nextAt = now.Add(noSignalInterval)
	case p.hasSignal && p.failureCount < maxFailureCount:
		p.nextAt = now.Add(urgentPollInterval)
	default:
		p.hasSignal = false
		p.nextAt = now.Add(retryInterval)
	}
}
