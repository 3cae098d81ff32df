package store

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/syncutil"
)

// Subscription buffers batch changes for one consumer.
type Subscription struct {
	// Ready is notified when Take has records to return.
	Ready syncutil.Signal

	catalog *Catalog
	mu      sync.Mutex
	pending []*batch.Record
}

// Subscribe returns a Subscription that yields every active batch and then each change, in
// revision order. A revision that was replaced before the catalog read it is skipped.
func (c *Catalog) Subscribe() *Subscription {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &Subscription{Ready: syncutil.NewSignal(), catalog: c}
	s.pending = slices.SortedFunc(
		maps.Values(c.active),
		func(a, b *batch.Record) int { return cmp.Compare(a.Revision, b.Revision) },
	)
	s.Ready.Notify()
	c.subscribers[s] = struct{}{}
	return s
}

func (s *Subscription) enqueue(r *batch.Record) {
	s.mu.Lock()
	s.pending = append(s.pending, r)
	s.mu.Unlock()
	s.Ready.Notify()
}

// Take returns the changes since the last call.
func (s *Subscription) Take() []*batch.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := s.pending
	s.pending = nil
	return records
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	delete(s.catalog.subscribers, s)
}
