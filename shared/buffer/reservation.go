package buffer

import (
	"context"
	"sync/atomic"
)

// MinBytes is the size up to which GrowTo reserves nothing, so that ordinary work never waits or takes a lock.
const MinBytes = 128 << 10

// Reservation is the bytes of a Pool that one task holds. It is safe for concurrent use. A nil Reservation has no
// limit.
type Reservation struct {
	pool      *Pool
	use       Use
	workspace string
	heldBytes atomic.Int64

	// Pool.mu guards these.
	sequence   uint64 // orders reservations by their first request
	isReleased bool
}

// NewReservation returns an empty Reservation. The caller must Release it or Resize it to 0.
func (p *Pool) NewReservation(use Use, workspace string) *Reservation {
	return &Reservation{pool: p, use: use, workspace: workspace}
}

// GetHeldBytes returns the size of r.
func (r *Reservation) GetHeldBytes() int64 {
	if r == nil {
		return 0
	}
	return r.heldBytes.Load()
}

// Covers reports whether GrowTo(targetBytes) has nothing to do.
func (r *Reservation) Covers(targetBytes int64) bool {
	return r == nil || targetBytes <= max(MinBytes, r.heldBytes.Load())
}

// GrowTo waits until r holds at least targetBytes, which may exceed the limit. It fails only if ctx ends first.
func (r *Reservation) GrowTo(ctx context.Context, targetBytes int64) error {
	if r.Covers(targetBytes) {
		return nil
	}
	p := r.pool
	// Growth by at least a quarter keeps the number of requests logarithmic.
	w := &waiter{reservation: r, targetBytes: max(targetBytes, r.heldBytes.Load()/4*5), granted: make(chan struct{})}
	p.mu.Lock()
	p.addWaiter(w)
	p.grantWaiters()
	p.mu.Unlock()
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.removeWaiter(w) {
		return ctx.Err()
	}
	return nil
}

// CanGrowBy reports whether extraBytes more fit within the limit and the share of the workspace of r.
func (r *Reservation) CanGrowBy(extraBytes int64) bool {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return r.pool.fits(r, r.heldBytes.Load()+extraBytes)
}

// Resize sets the size of r without waiting, for memory that is already allocated or freed.
func (r *Reservation) Resize(heldBytes int64) {
	if r == nil || heldBytes == r.heldBytes.Load() {
		return
	}
	p := r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setHeldBytes(r, heldBytes)
	p.grantWaiters()
}

// Release returns the bytes of r to its Pool. GrowTo then reserves nothing, in case a goroutine outlives the task.
func (r *Reservation) Release() {
	p := r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	r.isReleased = true
	p.setHeldBytes(r, 0)
	p.grantWaiters()
}

// GrowFunc is Reservation.GrowTo with its context, for a package that has neither.
type GrowFunc func(targetBytes int64) error

// GrowTo calls f, unless f is nil or targetBytes is at most MinBytes.
func (f GrowFunc) GrowTo(targetBytes int64) error {
	if f == nil || targetBytes <= MinBytes {
		return nil
	}
	return f(targetBytes)
}

// Bind returns the GrowFunc of r that waits until ctx ends.
func (r *Reservation) Bind(ctx context.Context) GrowFunc {
	return func(targetBytes int64) error { return r.GrowTo(ctx, targetBytes) }
}

type contextKey struct{}

// NewContext returns a context that carries a new Reservation to the code that allocates for a task.
func (p *Pool) NewContext(ctx context.Context, use Use, workspace string) (_ context.Context, release func()) {
	r := p.NewReservation(use, workspace)
	return context.WithValue(ctx, contextKey{}, r), r.Release
}

// FromContext returns the GrowFunc of the Reservation in ctx, which waits until ctx ends. Without a Reservation it
// has no limit.
func FromContext(ctx context.Context) GrowFunc {
	return func(targetBytes int64) error {
		r, _ := ctx.Value(contextKey{}).(*Reservation)
		return r.GrowTo(ctx, targetBytes)
	}
}
