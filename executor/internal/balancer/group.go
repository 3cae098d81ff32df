package balancer

import (
	"slices"
	"time"
)

const (
	// spreadGainFactor is how much longer than a cache miss a group's remaining rows must take for it to spread.
	spreadGainFactor = 3
	// latencyWeight is the weight of a call in the moving averages of its batch.
	latencyWeight = 0.25
)

// Groups holds the groups of one batch that have rows on this executor. The zero value is empty.
type Groups struct {
	byKey map[uint32]*Group
	// The mean durations of a group's first call on a replica or slot, and of its later calls. 0 is unknown.
	coldLatency, warmLatency time.Duration
}

// Group is rows that share a prefix. It exists while one of them waits or is in flight.
type Group struct {
	groups                 *Groups
	key                    uint32
	waitingCount, inFlight int
	placements             []*placement
	lastStartAt            time.Time
}

// A placement is a replica that has a group's prefix.
type placement struct {
	group    *Group
	replica  *Replica
	inFlight int
	// peakInFlight is how many slots have the prefix, if the replica has a cache for each slot.
	peakInFlight int
}

// AddRow counts a waiting row in the group with key, and returns that group. Key 0 is no group, and returns nil.
func (g *Groups) AddRow(key uint32) *Group {
	if key == 0 {
		return nil
	}
	group := g.byKey[key]
	if group == nil {
		if g.byKey == nil {
			g.byKey = map[uint32]*Group{}
		}
		group = &Group{groups: g, key: key}
		g.byKey[key] = group
	}
	group.waitingCount++
	return group
}

// HasRows reports whether any group exists.
func (g *Groups) HasRows() bool { return len(g.byKey) > 0 }

// RemoveRow undoes AddRow. For a row that starts, call it after Replica.StartCall. g may be nil.
func (g *Group) RemoveRow() {
	if g != nil {
		g.waitingCount--
		g.deleteIfUnused()
	}
}

func (g *Group) deleteIfUnused() {
	if g.waitingCount+g.inFlight == 0 {
		delete(g.groups.byKey, g.key)
	}
}

func (g *Group) findPlacement(replica *Replica) *placement {
	if index := slices.IndexFunc(g.placements, func(p *placement) bool { return p.replica == replica }); index >= 0 {
		return g.placements[index]
	}
	return nil
}

func (g *Group) startCall(replica *Replica, now time.Time) (p *placement, isCold bool) {
	p = g.findPlacement(replica)
	if p == nil {
		p = &placement{group: g, replica: replica}
		g.placements = append(g.placements, p)
	}
	isCold = !p.isWarm()
	p.inFlight++
	p.peakInFlight = max(p.peakInFlight, p.inFlight)
	g.inFlight++
	g.lastStartAt = now
	return p, isCold
}

// isWarm reports whether a further call would find the prefix cached.
func (p *placement) isWarm() bool {
	return p.inFlight < p.peakInFlight || p.peakInFlight > 0 && !p.replica.load.HasSlots
}

func (p *placement) endCall(isCold, hasSucceeded bool, duration time.Duration) {
	g := p.group
	p.inFlight--
	g.inFlight--
	g.deleteIfUnused()
	if !hasSucceeded {
		return
	}
	mean := &g.groups.warmLatency
	if isCold {
		mean = &g.groups.coldLatency
	}
	if *mean == 0 {
		*mean = duration
	}
	*mean += time.Duration(latencyWeight * float64(duration-*mean))
}

// isWorthSpreading reports whether the waiting rows would take much longer than a further cache miss. The time since
// the last start counts too, so that a hung call does not delay them.
func (g *Group) isWorthSpreading(now time.Time) bool {
	cold := g.groups.coldLatency
	warm := g.groups.warmLatency
	remaining := warm * time.Duration(g.waitingCount) / time.Duration(max(g.inFlight, 1))
	return warm == 0 || max(remaining, now.Sub(g.lastStartAt)) > spreadGainFactor*(cold-warm)
}
