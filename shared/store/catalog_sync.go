package store

import (
	"context"
	"fmt"
	"time"
)

const syncTimeout = 30 * time.Second

// Sync returns once the catalog holds every write acknowledged before the call,
// or a later one of the same record.
func (c *Catalog) Sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	// The write that replaced a skipped one may be beyond the revision that was waited for, so the
	// wait is repeated until it completes without a new gap.
	for previousGapCount := -1; ; {
		c.mu.RLock()
		gapCount := c.gapCount
		c.mu.RUnlock()
		if gapCount == previousGapCount {
			return nil
		}
		previousGapCount = gapCount
		if err := c.waitForLeaderRevision(ctx); err != nil {
			return fmt.Errorf("catch up with the records: %w", err)
		}
	}
}

func (c *Catalog) waitForLeaderRevision(ctx context.Context) error {
	info, err := c.bus.StreamInfo(ctx, c.bus.RecordStream)
	for err == nil {
		changed := c.Changed()
		if c.Revision() >= info.State.LastSeq {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

// Changed returns a channel that the next change to any record closes.
func (c *Catalog) Changed() <-chan struct{} { return c.changed.Next() }
