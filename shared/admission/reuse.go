package admission

import (
	"context"
	"errors"
	"net/http"

	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/store"
)

const (
	reuseParam    = "reuse_batch_ids"
	maxReuseCount = 100
	// maxScannedBytes is the largest input that a create searches for duplicates itself, which spares the batch the
	// write that ends a preparation.
	maxScannedBytes = 1 << 20
)

// checkReuse validates the settings for duplicates and reuse. The run of a template is exempt: its template has passed
// the check, and it skips the batches that have been deleted since.
func (c *Creator) checkReuse(ctx context.Context, caller api.Caller, record *batch.Record) error {
	if err := record.Dedupe.Validate(); err != nil {
		return api.BadParam("dedupe", "%v.", err)
	}
	switch idCount := len(record.Reuse.BatchIDs); {
	case record.TemplateID != "":
		return nil
	case record.Reuse.PreviousRun && record.Schedule == nil:
		return api.BadParam("cron", "reuse_previous_run needs a cron expression.")
	case idCount > maxReuseCount:
		return api.BadParam(reuseParam, "%s may have at most %d ids; got %d.", reuseParam, maxReuseCount, idCount)
	}
	for _, id := range record.Reuse.BatchIDs {
		err := c.checkSource(ctx, caller, id)
		if rejection, isRejection := errors.AsType[*api.Error](err); isRejection {
			rejection.Param = reuseParam
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkSource returns an error unless caller can read the results of the batch id, now or once it has ended.
func (c *Creator) checkSource(ctx context.Context, caller api.Caller, id string) error {
	source, err := access.ReadBatch(ctx, c.Store, caller, id)
	switch {
	case err != nil:
		return err
	case source.Schedule != nil:
		return api.BadParam(reuseParam, "%s is a template, which has no results. Name one of its runs.", id)
	case source.OutputFileID == "":
		return nil
	}
	_, err = c.Store.Files.Get(ctx, source.OutputFileID)
	if errors.Is(err, store.ErrNotFound) {
		return api.Errorf(http.StatusNotFound, "file_deleted",
			"The results of %s were in the file %s, which was deleted or has expired.", id, source.OutputFileID)
	}
	return err
}

// needsPreparation reports whether some rows of record, which are stored, may need no call.
func (c *Creator) needsPreparation(ctx context.Context, record *batch.Record) bool {
	switch {
	case record.Schedule != nil:
		return false
	case record.Reuse.IsEnabled():
		return true
	case record.Dedupe == batch.DedupeOff || record.Total < 2 || record.Lines.HasDistinctRequests:
		return false
	case record.Lines.Bytes > maxScannedBytes:
		return true
	}
	hasDuplicates, err := reuse.OpenBatch(ctx, c.Store.Blobs, c.Config.Get(), record).HasDuplicates()
	return hasDuplicates || err != nil // the preparer retries a read
}
