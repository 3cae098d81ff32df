package balancer

import (
	"math"
	"time"

	"github.com/barge/barge/executor/internal/loadsignal"
)

const (
	// The slot of a call that took minHeldCallTime or more is reused only after a poll, or after maxHoldTime. That costs
	// up to a step, so for calls shorter than holdInterval it happens only once in that time.
	minHeldCallTime = 250 * time.Millisecond
	holdInterval    = 2 * time.Second
	maxHoldTime     = 2 * time.Second
	// slotQueueTime is how long a call may wait for a slot, so that short calls do not leave it idle for a round trip.
	slotQueueTime = 50 * time.Millisecond
	// minCallSize is how many sequences a call may have although they exceed the limit.
	minCallSize = 32
)

// Settings configures a Replica.
type Settings struct {
	// IsPolled is false for a server whose load must not be requested.
	IsPolled bool
	// ReservedCount is how many slots to leave to other clients. With nil, that depends on their requests.
	ReservedCount *int
}

// Peers describes the other executors that call a replica, as of their latest heartbeats.
type Peers struct {
	Count int
	// Rank is how many of them get a slot before this executor when slots do not divide evenly.
	Rank int
	// InFlight and PeakInFlight are the sums of their Replica.InFlight and Replica.GetPeakInFlight.
	InFlight, PeakInFlight int
}

// Replica is this executor's state for one server. The zero value is not polled.
type Replica struct {
	settings Settings
	peers    Peers
	history  callHistory
	poller   poller

	load          loadsignal.Load // the latest
	loadChangedAt time.Time
	validator     validator
	timeoutLimit  timeoutLimit
	otherClients  otherClients
	queueLimit    queueLimit
	cacheMeter    cacheMeter

	// The limits as of the latest load. A row of a group gets the lower slotLimit, because it needs a particular slot.
	limit, slotLimit int
	isShared         bool // slots are left to other clients
	heldSlotCount    int  // freed by long calls, the latest at heldAt
	heldAt           time.Time
	isHeldDuringPoll bool // so that poll may not show what has taken the slot
}

// Configure replaces the settings, and makes a poll due, since the server may now offer a signal.
func (r *Replica) Configure(settings Settings) {
	r.settings = settings
	r.poller.nextAt = time.Time{}
}

// SetPeers replaces what is known about the other executors.
func (r *Replica) SetPeers(peers Peers) { r.peers = peers }

// InFlight returns the number of sequences in this executor's calls.
func (r *Replica) InFlight() int { return r.history.inFlight }

// GetPeakInFlight returns the recent maximum of InFlight.
func (r *Replica) GetPeakInFlight(now time.Time) int {
	if !r.poller.hasSignal {
		return r.InFlight()
	}
	if r.InFlight() == 0 { // no poll ends a period while idle
		r.history.endPeriod(now)
	}
	return r.history.sumSince(now.Add(-peerPeakWindow)).peakInFlight
}

// GetLoad returns the server's latest load, if that is valid.
func (r *Replica) GetLoad(now time.Time) (load loadsignal.Load, isValid bool) {
	return r.load, r.HasValidSignal(now) && now.Sub(r.poller.endedAt) < maxLoadAge
}

// IsProgressing reports whether the signal shows that the server works, even if no call ends.
func (r *Replica) IsProgressing(now time.Time) bool {
	return r.HasValidSignal(now) && r.load.Running > 0 && now.Sub(r.loadChangedAt) < maxLoadAge
}

// HasValidSignal reports whether the limit comes from the server's load.
func (r *Replica) HasValidSignal(now time.Time) bool {
	// A server with slots answers polls between steps, which can take long, and its capacity does not change.
	isOverdue := r.poller.isOverdue(now) && !r.load.HasSlots
	return r.settings.IsPolled && r.poller.hasSignal && !isOverdue && r.validator.isValid
}

// GetLimit returns how many sequences this executor may have in flight. hasLimit is false without a valid signal.
func (r *Replica) GetLimit(now time.Time) (limit int, hasLimit bool) {
	switch {
	case !r.settings.IsPolled:
		return 0, false
	case r.poller.isAwaitingLoad(r.InFlight(), now):
		return 1, true
	default:
		return r.timeoutLimit.apply(r.limit), r.HasValidSignal(now)
	}
}

// CountFreeSlots returns how many more sequences the limit allows now. hasLimit is as for GetLimit.
func (r *Replica) CountFreeSlots(now time.Time) (count int, hasLimit bool) {
	limit, hasLimit := r.GetLimit(now)
	if r.heldSlotCount > 0 && now.Sub(r.heldAt) < maxHoldTime {
		limit -= r.heldSlotCount
	}
	return max(limit-r.InFlight(), 0), hasLimit
}

// GetMaxCallSize returns how many sequences one more call may have. Beside other clients it must fit the free slots.
// Otherwise two calls should fit the limit, so that the server is busy between them, unless calls are scarce.
func (r *Replica) GetMaxCallSize(hasRequestLimit bool, now time.Time) int {
	freeCount, _ := r.CountFreeSlots(now)
	switch {
	case !r.HasValidSignal(now):
		return math.MaxInt
	case r.isShared:
		return freeCount
	case hasRequestLimit:
		return math.MaxInt
	default:
		return max(r.limit/2, minCallSize)
	}
}

// Call is a call in flight. Pass it to EndCall exactly once.
type Call struct {
	sequenceCount int
	startedAt     time.Time
	placement     *placement // nil outside a group
	isCold        bool       // it is its group's first on its replica or slot
}

// Outcome is how a call ended.
type Outcome struct {
	HasSucceeded bool
	// IsAbandoned means that this executor closed the connection, so the server may still be running the call.
	IsAbandoned bool
	// IsTimeoutByLoad means that the call timed out, and that the load may be the cause.
	IsTimeoutByLoad bool
	// PromptTokens and CachedTokens are from the response.
	PromptTokens, CachedTokens int64
}

// StartCall counts a call that makes the server run sequenceCount sequences. group may be nil.
func (r *Replica) StartCall(group *Group, sequenceCount int, now time.Time) Call {
	r.poller.recordCallStart(r.InFlight(), now)
	r.history.recordStart(sequenceCount)
	call := Call{sequenceCount: sequenceCount, startedAt: now}
	if group != nil {
		call.placement, call.isCold = group.startCall(r, now)
	}
	return call
}

// EndCall reports the end of a call.
func (r *Replica) EndCall(call Call, outcome Outcome, now time.Time) {
	duration := now.Sub(call.startedAt)
	if outcome.IsTimeoutByLoad && r.HasValidSignal(now) {
		r.timeoutLimit.recordTimeout(call.startedAt, r.InFlight(), now)
	}
	r.history.recordEnd(call.sequenceCount, outcome.HasSucceeded)
	r.cacheMeter.recordUsage(outcome)
	if call.placement != nil {
		call.placement.endCall(call.isCold, outcome.HasSucceeded, duration)
	}
	if outcome.IsAbandoned {
		r.otherClients.recordAbandonedCall(now)
	}
	if !outcome.HasSucceeded {
		return
	}
	r.timeoutLimit.recordSuccess(call.startedAt)
	isHoldDue := duration >= holdInterval || r.heldSlotCount > 0 || now.Sub(r.heldAt) >= holdInterval
	if r.load.HasSlots && duration >= minHeldCallTime && isHoldDue && r.HasValidSignal(now) {
		r.heldSlotCount += call.sequenceCount
		r.heldAt = now
		r.isHeldDuringPoll = r.poller.isPolling
		r.poller.nextAt = now
	}
}

// GetCacheHitRate returns the fraction of recent prompt tokens that were cached, if the server reports any.
func (r *Replica) GetCacheHitRate() (rate float64, isKnown bool) { return r.cacheMeter.getRate() }
