// Package buffer bounds the memory that large requests, responses and rows take in one process.
//
// Work reserves bytes from a [Pool] before it allocates them, and waits if there are none. Waiting cannot deadlock,
// because one [Reservation] of each [Use] may exceed the limit, and never waits. For that to hold, a task has at most
// one Reservation of each Use, and takes them in the order in which the uses are declared.
package buffer

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Use is what a Reservation holds.
type Use int

// The uses.
const (
	Uploads   Use = iota // request bodies in transit
	Downloads            // stored lines on their way to a client
	Input                // rows that are being validated or copied
	Rows                 // rows that wait for a call or are in one
	Responses            // responses of upstreams, until they are stored
	useCount
)

// uses has the name of each Use and the divisor of the limit that gives its maximum. A use whose duration depends on
// a client or an upstream cannot take the whole pool.
var uses = [useCount]struct {
	name    string
	divisor int64
}{
	Uploads:   {name: "uploads", divisor: 2},
	Downloads: {name: "downloads", divisor: 2},
	Input:     {name: "input", divisor: 2},
	Rows:      {name: "rows", divisor: 2},
	Responses: {name: "responses", divisor: 1},
}

// A workspace may hold this many times the bytes that it leaves free, so some always remain for the others. The factor
// is higher for a Reservation that grows, so that work which has started can end.
const (
	newShareFactor    = 3
	growthShareFactor = 7
)

// Pool is the budget of one process. It is safe for concurrent use.
type Pool struct {
	waiterCount atomic.Int32

	mu           sync.Mutex
	limitBytes   int64
	usedBytes    int64
	lastSequence uint64
	accounts     [useCount]account
}

// account is the state of one Use.
type account struct {
	usedBytes        int64
	bytesByWorkspace map[string]int64
	waiters          []*waiter    // by Reservation.sequence
	overdraft        *Reservation // the one that may exceed the limit, or nil
}

type waiter struct {
	reservation *Reservation
	targetBytes int64
	granted     chan struct{}
}

// NewPool returns a Pool of limitBytes.
func NewPool(limitBytes int64) *Pool {
	p := &Pool{limitBytes: limitBytes}
	for use := range useCount {
		p.accounts[use].bytesByWorkspace = map[string]int64{}
	}
	return p
}

// SetLimit changes the limit. It revokes nothing.
func (p *Pool) SetLimit(limitBytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limitBytes = limitBytes
	p.grantWaiters()
}

// Usage is the state of one Use, for metrics.
type Usage struct {
	Name        string
	UsedBytes   int64
	WaiterCount int
}

// ListUsage returns the Usage of every Use, indexed by it.
func (p *Pool) ListUsage() (usages []Usage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for use, a := range p.accounts {
		usages = append(usages, Usage{Name: uses[use].name, UsedBytes: a.usedBytes, WaiterCount: len(a.waiters)})
	}
	return usages
}

// GetFreeBytes returns how many more bytes use may take. It is negative above the limit.
func (p *Pool) GetFreeBytes(use Use) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.getFreeBytes(use)
}

// HasWaiter reports whether a Reservation of workspace waits for use.
func (p *Pool) HasWaiter(use Use, workspace string) bool {
	if p.waiterCount.Load() == 0 {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.accounts[use].waiters, func(w *waiter) bool {
		return w.reservation.workspace == workspace
	})
}

// The methods below require p.mu.

func (p *Pool) getFreeBytes(use Use) int64 {
	return min(p.limitBytes-p.usedBytes, p.limitBytes/uses[use].divisor-p.accounts[use].usedBytes)
}

func (p *Pool) getWorkspaceBytes(r *Reservation) int64 {
	return p.accounts[r.use].bytesByWorkspace[r.workspace]
}

// fits reports whether r can grow to targetBytes within the limit and the share of its workspace.
func (p *Pool) fits(r *Reservation, targetBytes int64) bool {
	heldBytes := r.heldBytes.Load()
	if heldBytes == 0 {
		return p.isWithinShare(r, targetBytes, newShareFactor)
	}
	return p.isWithinShare(r, targetBytes-heldBytes, growthShareFactor)
}

func (p *Pool) isWithinShare(r *Reservation, extraBytes, factor int64) bool {
	remainingBytes := p.getFreeBytes(r.use) - extraBytes
	return remainingBytes >= 0 && p.getWorkspaceBytes(r)/factor <= remainingBytes
}

func (p *Pool) setHeldBytes(r *Reservation, heldBytes int64) {
	a := &p.accounts[r.use]
	delta := heldBytes - r.heldBytes.Swap(heldBytes)
	p.usedBytes += delta
	a.usedBytes += delta
	a.bytesByWorkspace[r.workspace] += delta
	if a.bytesByWorkspace[r.workspace] == 0 {
		delete(a.bytesByWorkspace, r.workspace)
	}
	if heldBytes == 0 && a.overdraft == r {
		a.overdraft = nil
	}
}

// grantWaiters serves the later uses first, since they free what the earlier ones hold.
func (p *Pool) grantWaiters() {
	for use := useCount - 1; use >= 0; use-- {
		a := &p.accounts[use]
		for w := p.selectWaiter(a); w != nil; w = p.selectWaiter(a) {
			p.removeWaiter(w)
			if r := w.reservation; !r.isReleased {
				p.setHeldBytes(r, max(w.targetBytes, r.heldBytes.Load()))
			}
			close(w.granted)
		}
	}
}

// selectWaiter returns the waiter that fits and whose workspace holds least. If none fits, it gives the overdraft to
// the oldest waiter, so that no waiter starves, unless its holder still needs it. It then returns nil.
func (p *Pool) selectWaiter(a *account) (selected *waiter) {
	for _, w := range a.waiters {
		isPreferred := selected == nil || p.getWorkspaceBytes(w.reservation) < p.getWorkspaceBytes(selected.reservation)
		if r := w.reservation; isPreferred && (r == a.overdraft || r.isReleased || p.fits(r, w.targetBytes)) {
			selected = w
		}
	}
	if selected == nil && len(a.waiters) > 0 && (a.overdraft == nil || p.isWithinShare(a.overdraft, 0, newShareFactor)) {
		selected = a.waiters[0]
		a.overdraft = selected.reservation
	}
	return selected
}

func (p *Pool) addWaiter(w *waiter) {
	r := w.reservation
	if r.heldBytes.Load() == 0 {
		p.lastSequence++
		r.sequence = p.lastSequence
	}
	a := &p.accounts[r.use]
	index := len(a.waiters)
	for index > 0 && a.waiters[index-1].reservation.sequence > r.sequence {
		index--
	}
	a.waiters = slices.Insert(a.waiters, index, w)
	p.waiterCount.Add(1)
}

// removeWaiter reports whether w was still waiting.
func (p *Pool) removeWaiter(w *waiter) bool {
	a := &p.accounts[w.reservation.use]
	index := slices.Index(a.waiters, w)
	if index >= 0 {
		a.waiters = slices.Delete(a.waiters, index, index+1)
		p.waiterCount.Add(-1)
	}
	return index >= 0
}
