package balancer

import (
	"time"

	"github.com/barge/barge/executor/internal/loadsignal"
)

// A sample is a load, and this executor's calls when it was read.
type sample struct {
	loadsignal.Load
	requestedAt, receivedAt time.Time
	history                 *callHistory
	peers                   Peers
	// sincePrevious is the activity since the previous poll began.
	sincePrevious period
	interval      time.Duration // since the previous poll began
	isUnchanged   bool          // from the previous load
	otherCount    int           // requests of other clients
	isAtLimit     bool
}

func (s *sample) countRequests() int { return s.Running + s.Waiting }

func (s *sample) countExecutors() float64 { return float64(s.peers.Count + 1) }

// applySample updates the limits, and reports whether the next poll should follow soon.
func (r *Replica) applySample(s *sample) (isUrgent bool) {
	r.cacheMeter.recordTotals(r.load, s.Load)
	r.validator.recordSample(s)
	if r.validator.isValid {
		r.otherClients.recordSample(s)
	} else {
		r.otherClients = otherClients{}
	}
	s.isUnchanged = s.Load == r.load && s.Progress != 0
	s.otherCount = r.otherClients.count
	if s.Load != r.load {
		r.load = s.Load
		r.loadChangedAt = s.receivedAt
	}
	if !r.isHeldDuringPoll {
		r.heldSlotCount = 0
	}
	r.isHeldDuringPoll = false
	isShared := r.otherClients.arePresent(s.receivedAt)
	if r.settings.ReservedCount != nil {
		isShared = *r.settings.ReservedCount > 0
	}
	r.isShared = isShared
	if s.HasSlots {
		r.slotLimit = r.divideAmongExecutors(s.Capacity - r.countReservedSlots(s, s.Capacity, isShared))
		r.limit = r.slotLimit
		if !isShared {
			r.limit += min(int(r.history.getSuccessRate(s.receivedAt)*slotQueueTime.Seconds()), r.slotLimit)
		}
		return r.heldSlotCount > 0
	}
	isUrgent = r.queueLimit.recordSample(s, isShared)
	r.limit = int(r.queueLimit.limit)
	if capacity := r.queueLimit.getCapacity(s, isShared); capacity > 0 {
		maxLimit := r.divideAmongExecutors(capacity - r.countReservedSlots(s, capacity, isShared))
		if !isShared {
			maxLimit += int(r.queueLimit.queueLength)
		}
		isUrgent = isUrgent && r.limit < maxLimit
		r.limit = min(r.limit, maxLimit)
	}
	r.slotLimit = r.limit
	return isUrgent
}

// countReservedSlots returns how many of capacity slots the executors must not use.
func (r *Replica) countReservedSlots(s *sample, capacity int, isShared bool) int {
	switch {
	case !isShared:
		return 0
	case r.settings.ReservedCount != nil:
		return max(*r.settings.ReservedCount, r.otherClients.count)
	case s.HasSlots: // a slot may not become free for minutes
		return max(r.otherClients.count+1, r.otherClients.getPeak())
	default:
		return r.otherClients.count + min(max(capacity/50, 2), max(capacity/4, 1))
	}
}

// divideAmongExecutors returns this executor's share of slotCount. It is at least 1, so that a batch always advances.
func (r *Replica) divideAmongExecutors(slotCount int) int {
	return max((slotCount+r.peers.Count-r.peers.Rank)/(r.peers.Count+1), 1)
}
