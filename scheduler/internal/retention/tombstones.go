package retention

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/offsetstore"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/store"
)

const tombstoneInterval = 30 * time.Second

// RemoveTombstones removes the tombstones of deleted batches that nothing needs. A tombstone stays until the call
// after that which finds its events published, so its delete has time to finish. Calls must not be concurrent.
func (c *Cleaner) RemoveTombstones(ctx context.Context, now time.Time) (deletedCount int, err error) {
	tombstones := map[string]*store.BatchEntry{}
	for _, entry := range c.store.Catalog.ListTombstones() {
		// A key whose batch has no record is taken for a create that crashed, and is completed.
		mayHaveKey := !entry.HasNoIdempotencyKey && now.Sub(entry.EndedAt) < bus.RecentTTL
		if entry.Revision <= c.publishedRevision && !mayHaveKey {
			tombstones[entry.ID] = entry
		}
	}
	cursor, err := offsetstore.Open(ctx, c.bus, offsetstore.EventPublisher)
	if err != nil {
		return 0, err
	}
	c.publishedRevision = cursor.Initial.Sequence
	if len(tombstones) > 0 {
		if err := c.excludeNeededTombstones(ctx, tombstones); err != nil {
			return 0, err
		}
	}
	if err := c.store.RemoveTombstones(ctx, slices.Collect(maps.Values(tombstones))); err != nil {
		return 0, err
	}
	return len(tombstones), nil
}

// excludeNeededTombstones removes from tombstones each batch that a record, a part or a result refers to. Without its
// tombstone, that would look like the loss of its record.
func (c *Cleaner) excludeNeededTombstones(ctx context.Context, tombstones map[string]*store.BatchEntry) error {
	catalog := c.store.Catalog
	if err := catalog.Sync(ctx); err != nil {
		return err
	}
	for id := range reuse.FindNeededBatches(catalog) {
		delete(tombstones, id)
	}
	for _, record := range catalog.AllActive() {
		if record.Schedule != nil {
			delete(tombstones, record.Schedule.LastRunID)
		}
	}
	for file := range catalog.Files(store.OldestFirst, "") {
		delete(tombstones, file.BatchID)
	}
	parts, err := native.NewPartTable(c.bus).ListByBatch(ctx, "*")
	if err != nil {
		return err
	}
	for _, part := range parts {
		delete(tombstones, part.Batch)
	}
	resultCounts, err := c.bus.CountBySubject(ctx, c.bus.ResultStream, bus.ResultSubject("*"))
	if err != nil || len(tombstones) == 0 {
		return err
	}
	for subject := range resultCounts {
		delete(tombstones, bus.ParseBatchID(subject))
	}
	return c.deleteOffloadedResults(ctx)
}
