package bus

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/syncutil"
)

const (
	// erasureDelay coalesces the requests of one delete, or of a burst of deletes.
	erasureDelay = 2 * time.Second
	// After erasureBurst passes, a pass runs at most once in erasureInterval,
	// which bounds the rewriting that a steady rate of deletes causes.
	erasureBurst    = 5
	erasureInterval = 15 * time.Second

	minFreeBytesForErasure = 1 << 20
)

var erasureRequests = natsutil.Topic[struct{}]{Subject: SubjectPrefix + "erasure.requests"}

// RequestErasure schedules a pass of every RunErasureLoop. Call it after
// removing users' data: a removed message or key stays readable in its file
// until that file is rewritten. It does not block.
func (b *Bus) RequestErasure() { erasureRequests.Publish(b.Client, struct{}{}) }

// CheckErasureSpace returns an error unless a file of byteCount bytes can be
// written beside the one that it replaces. Erasure frees space, so it may use
// the disk's reserve, but it leaves as much again for concurrent writes.
func (b *Bus) CheckErasureSpace(byteCount int64) error {
	freeBytes := b.Disk.Free()
	requiredBytes := 2*byteCount + minFreeBytesForErasure
	if freeBytes < requiredBytes {
		return fmt.Errorf("%w: %d bytes are free, and %d are required", disk.ErrFull, freeBytes, requiredBytes)
	}
	return nil
}

// RunErasureLoop calls erase after each burst of RequestErasure calls, until ctx
// ends. It also calls erase at once, since a crash may have lost a request. An
// error from erase is logged with target, and the pass is retried.
func (b *Bus) RunErasureLoop(ctx context.Context, target string, erase func(context.Context) error) error {
	requested := syncutil.NewSignal()
	unsubscribe, err := erasureRequests.Subscribe(b.Client, func(struct{}) { requested.Notify() })
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", erasureRequests.Subject, err)
	}
	defer unsubscribe()
	limiter := rate.NewLimiter(rate.Every(erasureInterval), erasureBurst)
	for {
		err := erase(ctx)
		if err != nil && ctx.Err() == nil {
			b.Log.Warn("deleted data is still on disk; erasure will be retried", "target", target, "error", err)
			requested.Notify()
		}
		select {
		case <-requested:
		case <-ctx.Done():
			return ctx.Err()
		}
		delay := max(erasureDelay, limiter.Reserve().Delay())
		if err := syncutil.Sleep(ctx, delay); err != nil {
			return err
		}
		select {
		case <-requested: // the next pass covers the requests made during the delay
		default:
		}
	}
}
