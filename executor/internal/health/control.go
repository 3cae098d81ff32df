package health

import (
	"strings"
	"time"
	"unicode"

	"github.com/barge/barge/executor/internal/upstream"
)

const (
	// After a failure, a control request waits minControlDelay for another row's call to start, and then up to
	// maxControlDelay for it to succeed.
	minControlDelay = 20 * time.Millisecond
	maxControlDelay = 500 * time.Millisecond
	// urgentFailureCount consecutive failures get their control request at once.
	urgentFailureCount = 4
	// digestLength is how many letters of two error messages are compared. The rest may quote the request.
	digestLength = 24
)

// ControlOutcome is the outcome of a control request.
type ControlOutcome = upstream.ControlOutcome

// controlState is the part of a target that schedules its control requests.
type controlState struct {
	controlDueAt time.Time // zero unless a failure has no evidence yet
	// The latest failure of a row.
	lastFailureMark   uint64 // the number of the latest call when it ended
	lastFailureStatus int
	lastFailureDigest string

	controlsInFlight    int
	controlStartedAt    time.Time
	controlSucceededAt  time.Time
	hasControlSucceeded bool
}

// Control is a control request, from StartControl to EndControl.
type Control struct {
	Replica *Replica
	model   *Model
	target  *target
	number  uint64
}

// scheduleControl makes a control request due no later than deadline.
func (t *target) scheduleControl(deadline time.Time) {
	if !t.isDown() && (t.controlDueAt.IsZero() || deadline.Before(t.controlDueAt)) {
		t.controlDueAt = deadline
	}
}

// scheduleControlAfter schedules the control request for a failure that has just ended.
func (t *target) scheduleControlAfter(outcome *upstream.Outcome, latestCall uint64, now time.Time) {
	t.lastFailureMark = latestCall
	t.lastFailureStatus = outcome.Response.Status
	t.lastFailureDigest = computeDigest(outcome.Cause.Message)
	switch {
	case isThrottled(outcome.Kind):
		// Usually the server is only at capacity, and a control request would take a row's turn.
		if t.inFlight-t.replica.OverdueCount <= 1 && now.Sub(t.failingSince) >= rowProbeTime {
			t.scheduleControl(now.Add(minProbeInterval))
		}
	case t.failureCount >= urgentFailureCount:
		t.scheduleControl(now)
	default:
		t.scheduleControl(now.Add(minControlDelay))
	}
}

// postponeControl is called after a success, which is evidence for the failures that ended before it started.
func (t *target) postponeControl(now time.Time) {
	if t.lastSuccess > t.lastFailureMark {
		t.controlDueAt = time.Time{}
	} else if !t.controlDueAt.IsZero() {
		t.controlDueAt = now.Add(minControlDelay)
	}
}

func (t *target) isControlDue(latency time.Duration, now time.Time) bool {
	// A control request that hangs must not hide a recovery.
	isAwaitingControl := t.controlsInFlight > 0 && now.Sub(t.controlStartedAt) < maxProbeInterval<<(t.controlsInFlight-1)
	switch {
	case isAwaitingControl, now.Before(t.nextCallAt()):
		return false
	case t.isDown():
		return !t.isRowProbeNext(now)
	case t.controlDueAt.IsZero():
		return false
	case t.inFlight > 0 && t.lastCall > t.lastFailureMark && t.failureCount < urgentFailureCount:
		return now.Sub(t.controlDueAt) >= min(2*latency, maxControlDelay)
	default:
		return !now.Before(t.controlDueAt)
	}
}

// FindDueControl returns a replica that needs a control request for m now, or nil.
func (m *Model) FindDueControl(now time.Time) *Replica {
	for _, replica := range m.monitor.replicas {
		if m.getTarget(replica).isControlDue(m.latency, now) {
			return replica
		}
	}
	return nil
}

// StartControl records the start of a control request.
func (m *Model) StartControl(replica *Replica, now time.Time) Control {
	m.monitor.callCount++
	t := m.getTarget(replica)
	t.controlsInFlight++
	t.controlStartedAt = now
	t.controlDueAt = time.Time{}
	t.recordProbe(now)
	if t.checkedAt.IsZero() {
		t.checkedAt = now
	}
	return Control{Replica: replica, model: m, target: t, number: m.monitor.callCount}
}

// End records the outcome of a control request that was sent for a row of workspace.
func (c *Control) End(outcome *ControlOutcome, workspace string, now time.Time) {
	monitor := c.model.monitor
	t := c.target
	t.controlsInFlight--
	if outcome.Kind != upstream.TimedOut && outcome.Kind != upstream.Aborted {
		t.recordResponse(now)
	}
	t.applyCooldown(&outcome.Outcome, workspace, now)
	switch {
	case outcome.Kind == upstream.Aborted:
		t.scheduleControl(now)
	case t.isWorking(outcome):
		t.hasControlSucceeded = t.hasControlSucceeded || outcome.Kind == upstream.Succeeded
		t.controlSucceededAt = now
		wasDown := t.isDown()
		t.recordSuccess(c.number, monitor.callCount, now)
		if wasDown && t.outage.isBrief() { // the control request may have failed for the load
			c.model.getSignatureStats(getSignature(&t.outage.cause.Outcome), now).isTransient = true
		}
		c.model.controlSuccessCount++
		monitor.lastResponseAt = now
	case c.number < t.lastSuccess && outcome.Kind == upstream.TimedOut: // a later call has shown a recovery
	default:
		c.model.recordControlFailure(outcome, now)
		t.openBreaker(outcome, workspace, monitor.callCount, now)
		t.outage.isConfirmed = true
		if outcome.Kind == upstream.RateLimited {
			monitor.lastResponseAt = now
		}
	}
}

// isWorking reports whether the outcome of a control request shows a working server. No request is valid on every
// server, so a rejection counts too if the server evidently judged the request's content.
func (t *target) isWorking(outcome *ControlOutcome) bool {
	switch outcome.Kind {
	case upstream.Succeeded, upstream.InvalidOutput, upstream.Unusable, upstream.Unsent:
		return true
	case upstream.Rejected:
		if t.hasControlSucceeded || outcome.IsNotServed {
			return false
		}
		status := outcome.Response.Status
		differsFromRow := status != t.lastFailureStatus || computeDigest(outcome.Cause.Message) != t.lastFailureDigest
		return outcome.IsInvalid || getSignature(&outcome.Outcome).blamesRequest() && differsFromRow
	default:
		return false
	}
}

// computeDigest returns the first letters of message, without words that have digits, such as request ids.
func computeDigest(message string) string {
	var digest strings.Builder
	for word := range strings.FieldsSeq(message) {
		if digest.Len() >= digestLength {
			break
		}
		if !strings.ContainsFunc(word, unicode.IsDigit) {
			digest.WriteString(word[:min(len(word), digestLength-digest.Len())])
		}
	}
	return digest.String()
}
