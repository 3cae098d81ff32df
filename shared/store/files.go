package store

import (
	"context"
	"errors"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
)

// AddPendingFile stores a file that Barge wrote for a batch. The file is hidden until that
// batch refers to it, so its record is synced concurrently with its sealed content.
func (s *Store) AddPendingFile(ctx context.Context, file *batch.File, content *blob.Writer) error {
	if err := s.Files.Create(ctx, file.ID, file); err != nil {
		return err
	}
	return content.Commit()
}

// redactErrorSummary removes the messages from the error summary of the batch
// whose error file is file. They are copies of messages in that file.
func (s *Store) redactErrorSummary(ctx context.Context, file *batch.File) error {
	if file.BatchID == "" || file.Purpose != batch.PurposeOutput {
		return nil
	}
	_, err := s.Batches.Update(ctx, file.BatchID, func(r *batch.Record) error {
		if r.ErrorFileID == file.ID {
			batch.RedactMessages(r.Errors)
		}
		return nil
	})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// HasDeletedResults reports whether a batch, its output file or its error file was deleted.
func (c *Catalog) HasDeletedResults(batchID string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entry := c.batches.get(batchID)
	if entry == nil {
		return false
	}
	isDeleted := func(fileID string) bool { return fileID != "" && !c.files.entries.Contains(fileID) }
	return entry.Deleted || isDeleted(entry.OutputFileID) || isDeleted(entry.ErrorFileID)
}
