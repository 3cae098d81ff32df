package export

import (
	"context"
	"iter"
	"slices"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/store"
)

// Merged is Results with each row replaced by its result in the batch's retries, recursively. A row has its first
// complete success, or else its latest incomplete success, or else its latest failure.
func (b *Batch) Merged(ctx context.Context) Lines {
	return newLines(func(visit func(Line) error) error {
		if err := b.source.store.Catalog.Sync(ctx); err != nil {
			return err
		}
		var retries []*retryCursor
		for entry := range b.source.store.Catalog.Batches(store.OldestFirst, b.Record.ID) {
			if entry.RetryOf != b.Record.ID || entry.Deleted {
				continue
			}
			retry, err := b.source.Open(ctx, b.caller, entry.ID)
			if err != nil {
				return err
			}
			next, stop := iter.Pull2(retry.Merged(ctx))
			defer stop()
			retries = append(retries, &retryCursor{next: next, selection: retry.Record.RetrySelection})
		}
		return b.visitResults(ctx, 1, false, func(original Line) error {
			merged := original
			for _, retry := range retries {
				retried, isFound, err := retry.findResult(original)
				if err != nil {
					return err
				}
				if isFound && (merged.Failed || !retried.Failed && merged.GetIncompleteKind() != batch.IncompleteNone) {
					merged.Failed = retried.Failed
					merged.JSON = result.WithRow(retried.JSON, merged.Row)
				}
			}
			return visit(merged)
		})
	})
}

// RowsToRetry yields the rows that a retry of b with that selection consists of. The retry's row N is the Nth of them.
func (b *Batch) RowsToRetry(ctx context.Context, selection batch.RetrySelection) Lines {
	return newLines(func(visit func(Line) error) error {
		return b.visitResults(ctx, 1, len(selection.RetryInclude) == 0, func(line Line) error {
			if !line.isInRetry(selection) {
				return nil
			}
			return visit(line)
		})
	})
}

func (l Line) isInRetry(selection batch.RetrySelection) bool {
	if l.Failed {
		return !selection.RetryExcludesFailed && l.NeedsRetry()
	}
	return len(selection.RetryInclude) > 0 && slices.Contains(selection.RetryInclude, l.GetIncompleteKind())
}

// retryCursor is a position in the merged results of a retry.
type retryCursor struct {
	next      func() (Line, error, bool)
	selection batch.RetrySelection
	row       int // the retry's row for the last line of its parent that it contains
	line      Line
}

// findResult returns the retry's result for original. It must be called with every line of the parent, in order.
func (c *retryCursor) findResult(original Line) (retried Line, isFound bool, err error) {
	if !original.isInRetry(c.selection) {
		return Line{}, false, nil
	}
	c.row++
	for c.line.Row < c.row {
		line, err, more := c.next()
		if err != nil || !more {
			return Line{}, false, err
		}
		c.line = line
	}
	return c.line, c.line.Row == c.row, nil
}
