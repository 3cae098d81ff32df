package preparer

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/store"
)

// deletedSourceError says that the results of a batch that the caller named no longer exist.
type deletedSourceError struct{ id string }

func (e *deletedSourceError) Error() string {
	return "The results of " + e.id + " in reuse_batch_ids were deleted before they could be reused. No call was made."
}

// countSourceResults returns the number of lines in the output files of sources.
func (p *preparer) countSourceResults(ctx context.Context, sources []*store.BatchEntry) (count int, err error) {
	for _, source := range sources {
		record, err := p.Store.Batches.Get(ctx, source.ID)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return 0, err
		}
		count += record.Succeeded
	}
	return count, nil
}

// loadSources adds the output files of sources to index. It skips a deleted one, unless the create of record named it.
func (p *preparer) loadSources(
	ctx context.Context, index *reuse.Index, record *batch.Record, sources []*store.BatchEntry,
) error {
	for _, source := range sources {
		err := p.loadOutput(ctx, index, source)
		switch {
		case err == nil:
		case !errors.Is(err, store.ErrNotFound) && !errors.Is(err, blob.ErrNotFound):
			return err
		case record.TemplateID == "" && slices.Contains(record.Reuse.BatchIDs, source.ID):
			return &deletedSourceError{id: source.ID}
		}
	}
	return nil
}

func (p *preparer) loadOutput(ctx context.Context, index *reuse.Index, source *store.BatchEntry) error {
	if source.Deleted {
		return store.ErrNotFound
	}
	if source.OutputFileID == "" { // no row succeeded
		return nil
	}
	file, err := p.Store.Files.Get(ctx, source.OutputFileID)
	if err != nil {
		return err
	}
	for reader := p.Store.Blobs.Open(ctx, file.Content, 0); ; {
		line, _, err := reader.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := index.AddLine(line); err != nil {
			return err
		}
	}
}
