package retention

import (
	"context"
	"errors"

	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/scheduler/internal/compaction"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
)

// runErasure finishes the deletion of batches, and erases whatever was removed
// from the embedded NATS server's files, until ctx ends. An external server's
// files are not accessible.
func (c *Cleaner) runErasure(ctx context.Context) {
	compactor := c.newCompactor()
	err := c.bus.RunErasureLoop(ctx, "NATS", func(ctx context.Context) error {
		deleteErr := errors.Join(
			c.deleteFilesOfDeletedBatches(ctx), c.store.FinishReleases(ctx), c.deleteOffloadedResults(ctx))
		if compactor == nil {
			return deleteErr
		}
		blockCount, compactErr := compactor.CompactStreams(ctx)
		c.log.Debug("compacted block files", "count", blockCount)
		return errors.Join(deleteErr, compactErr)
	})
	if ctx.Err() == nil {
		c.log.Error("deleted data will not be erased from the disk", "error", err)
	}
}

// newCompactor returns nil if there is no embedded server that can be compacted.
func (c *Cleaner) newCompactor() *compaction.Compactor {
	embedded, isEmbedded := c.bus.Conn.Opts.InProcessServer.(natsserver.Provider)
	if !isEmbedded {
		return nil
	}
	compactor, err := compaction.NewCompactor(embedded.NATSServer(), c.bus.CheckErasureSpace)
	if err != nil {
		c.log.Error("deleted data will not be erased from the disk", "error", err)
	}
	return compactor
}

// deleteFilesOfDeletedBatches deletes the files that an interrupted delete left,
// and those from a failed attempt to end the batch, which its record never named.
func (c *Cleaner) deleteFilesOfDeletedBatches(ctx context.Context) error {
	_, err := c.deleteFiles(ctx, func(file *batch.File) bool {
		if file.BatchID == "" {
			return false
		}
		owner := c.store.Catalog.Batch(file.BatchID)
		return owner != nil && owner.Deleted
	})
	return err
}

// deleteOffloadedResults deletes the large results of batches whose results were
// deleted. The end of a batch misses those that were stored after it, or whose
// group a crash prevented from being stored.
func (c *Cleaner) deleteOffloadedResults(ctx context.Context) error {
	return c.store.Blobs.DeleteLargeMatching(ctx, func(id string) bool {
		_, batchID := result.SplitBlobID(id)
		return batchID != "" && c.store.Catalog.HasDeletedResults(batchID)
	})
}
