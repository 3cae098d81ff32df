package store

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/batch"
)

const scanPageSize = 64

// Revision returns the sequence of the last write that the catalog holds.
func (c *Catalog) Revision() uint64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.revision
}

// CountRecords returns the number of records, and the revision at which that holds.
func (c *Catalog) CountRecords() (count int, revision uint64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.batches.entries.Len() + c.files.entries.Len() + len(c.archives) + len(c.obsoleteIDs), c.revision
}

// Active returns an unended batch or template, or nil.
func (c *Catalog) Active(id string) *batch.Record {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.active[id]
}

// AllActive returns every unended batch and template, in no order.
func (c *Catalog) AllActive() []*batch.Record {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.active))
}

// Batch returns a batch, even a deleted one until its tombstone is removed, or nil.
func (c *Catalog) Batch(id string) *BatchEntry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.batches.get(id)
}

// IsBlobReferenced reports whether a batch or file record refers to blobID.
func (c *Catalog) IsBlobReferenced(blobID string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.blobRefCounts[xxh3.HashString(blobID)] > 0
}

// Order is a sort direction by creation time.
type Order bool

// The values of Order.
const (
	NewestFirst Order = false
	OldestFirst Order = true
)

// Batches yields the batches that follow afterID in order, including deleted ones. afterID
// need not exist; if it is empty, all batches are yielded. No lock is held during the loop
// body.
func (c *Catalog) Batches(order Order, afterID string) iter.Seq[*BatchEntry] {
	return c.scanIndex(&c.batches, order, afterID)
}

// Files is like Batches. The files have no Summary and no LineIndex.
func (c *Catalog) Files(order Order, afterID string) iter.Seq[*batch.File] {
	return c.scanIndex(&c.files, order, afterID)
}

// scanIndex reads index in pages, so that c.mu is not held during the caller's loop body.
func (c *Catalog) scanIndex[T any](index *packedIndex[T], order Order, afterID string) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		var page []*T
		for lastID := afterID; ; {
			c.mu.RLock()
			page, lastID = index.appendPage(page[:0], order, lastID)
			c.mu.RUnlock()
			for _, value := range page {
				if !yield(value) {
					return
				}
			}
			if len(page) == 0 {
				return
			}
		}
	}
}

// ListExpiredFiles returns the files whose expiry is before now.
func (c *Catalog) ListExpiredFiles(now time.Time) (files []*batch.File) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for id, expiresAt := range c.fileExpiries {
		if expiresAt < now.UnixMilli() {
			files = append(files, c.files.get(id))
		}
	}
	return files
}

// IsOrphaned reports whether Barge wrote file for a batch that does not refer to it, because
// the batch is still finalizing or a crash interrupted that.
func (c *Catalog) IsOrphaned(file *batch.File) bool {
	if file.BatchID == "" {
		return false
	}
	owner := c.Batch(file.BatchID)
	return owner == nil || file.ID != owner.InputFileID && file.ID != owner.OutputFileID && file.ID != owner.ErrorFileID
}
