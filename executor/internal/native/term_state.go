package native

import (
	"slices"
	"sync"

	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/syncutil"
)

// termState is the in-memory state that the goroutines of one term share.
type termState struct {
	changed syncutil.Signal // wakes the scheduler

	// mu guards the fields below and everything reachable from them. No network
	// call is made while it is held.
	mu      sync.Mutex
	batches map[string]*batchState // by ID
	clients *clientPool
}

func newTermState(clients *clientPool) *termState {
	return &termState{changed: syncutil.NewSignal(), batches: map[string]*batchState{}, clients: clients}
}

// update calls change with mu held, and wakes the scheduler.
func (t *termState) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	t.changed.Notify()
}

// readLocked calls read with mu held.
func (t *termState) readLocked[T any](read func() T) T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return read()
}

// containsPart reports whether any part of any batch satisfies matches. The caller holds mu.
func (t *termState) containsPart(matches func(*native.Part) bool) bool {
	for _, state := range t.batches {
		if slices.ContainsFunc(state.parts, matches) {
			return true
		}
	}
	return false
}
