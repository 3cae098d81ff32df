package balancer

import "time"

// Selection finds the best replica for one row. Pass each replica that may take the row to Consider.
type Selection struct {
	Group *Group // may be nil
	// MaySpread allows a cache miss for a group that another replica or slot has. Set it when no other row is left.
	MaySpread bool
	// HasWindowSlot reports whether a replica without a limit may get a call. WindowShare is how many it may have
	// before its groups wait for it.
	HasWindowSlot bool
	WindowShare   int
	Now           time.Time

	warm, cold  *Replica // the least busy with a free slot, with and without the group's prefix
	isPlaced    bool     // a replica that was considered has the prefix
	hasFreeSlot bool
}

// Consider adds replica to the candidates. Among equally good ones, the first is selected.
func (s *Selection) Consider(replica *Replica) {
	freeCount, hasLimit := replica.CountFreeSlots(s.Now)
	s.hasFreeSlot = s.hasFreeSlot || hasLimit && freeCount > 0 || !hasLimit && s.HasWindowSlot
	var p *placement
	if s.Group != nil {
		p = s.Group.findPlacement(replica)
		s.isPlaced = s.isPlaced || p != nil
		if replica.InFlight()+replica.heldSlotCount >= max(replica.slotLimit, 1) {
			freeCount = 0
		}
	}
	if hasLimit && freeCount <= 0 || !hasLimit && !s.HasWindowSlot {
		return
	}
	best := &s.cold
	if p != nil && (hasLimit && p.isWarm() || !hasLimit && replica.InFlight() < s.WindowShare) {
		best = &s.warm
	}
	if *best == nil || replica.InFlight() < (*best).InFlight() {
		*best = replica
	}
}

// HasFreeSlot reports whether a replica that was considered could take some row.
func (s *Selection) HasFreeSlot() bool { return s.hasFreeSlot }

// GetReplica returns the selected replica, or nil if the row must wait.
func (s *Selection) GetReplica() *Replica {
	switch {
	case s.warm != nil:
		return s.warm
	case !s.isPlaced || s.MaySpread && s.Group.isWorthSpreading(s.Now):
		return s.cold
	default:
		return nil
	}
}
