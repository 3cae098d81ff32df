package export

import (
	"context"
	"errors"

	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
)

// Results yields each finished row from firstRow on.
func (b *Batch) Results(ctx context.Context, firstRow int) Lines {
	return newLines(func(visit func(Line) error) error { return b.visitResults(ctx, firstRow, false, visit) })
}

// Failures yields, from firstRow on, the rows for which Line.Failed is true.
func (b *Batch) Failures(ctx context.Context, firstRow int) Lines {
	return newLines(func(visit func(Line) error) error { return b.visitResults(ctx, firstRow, true, visit) })
}

// DeadLetters yields the rows, from firstRow on, that ran and failed permanently. Each line also has `request`, a
// batch line that can be resubmitted.
func (b *Batch) DeadLetters(ctx context.Context, firstRow int) Lines {
	return newLines(func(visit func(Line) error) error {
		inputs := b.Inputs(ctx)
		var request, deadLetter []byte
		return b.visitResults(ctx, firstRow, true, func(line Line) error {
			if !line.IsDeadLetter() {
				return nil
			}
			input, _, err := inputs.Read(line.Row)
			if err != nil {
				return err
			}
			request = rows.AppendPlain(request[:0], input, b.Record.Endpoint)
			deadLetter = result.AppendWithRequest(deadLetter[:0], line.JSON, request)
			line.JSON = deadLetter
			return visit(line)
		})
	})
}

// visitResults reads pages of results from the notifier until the batch has ended, and then from its files.
func (b *Batch) visitResults(ctx context.Context, firstRow int, failedOnly bool, visit func(Line) error) error {
	record := b.Record
	var group result.Group
	for !record.Status.HasEnded() {
		request := api.ReadResultsRequest{ID: record.ID, From: firstRow, FailedOnly: failedOnly}
		page, err := api.ReadResults.Call(ctx, b.source.rpc, b.caller, request)
		if err != nil {
			return err
		}
		if page.Group != nil {
			err = group.Each(page.Group, func(r *result.Result, _ []byte) error {
				line, err := r.LoadLine(ctx, b.source.store.Blobs)
				if err != nil {
					return err
				}
				firstRow = r.Row + 1
				return visit(Line{Row: r.Row, Failed: r.Failed, JSON: line})
			})
		}
		switch isBlobDeleted := errors.Is(err, blob.ErrNotFound); {
		case page.Ended || isBlobDeleted: // the batch has just ended, so the remaining rows are in its files
			latest, readErr := access.ReadBatch(ctx, b.source.store, b.caller, record.ID)
			if readErr != nil || !latest.Status.HasEnded() {
				return errors.Join(readErr, err)
			}
			record = latest
		case err != nil || !page.More:
			return err
		}
	}
	return b.visitFileResults(ctx, record, firstRow, failedOnly, visit)
}
