package repair

import (
	"context"
	"iter"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/result"
)

var errorResultLost = result.Error{Code: "result_lost", Message: "This row's result was lost to damage in the store."}

// outputWriter writes new output and error files, and counts their lines.
type outputWriter struct {
	output, failures *blob.Writer
	tally            batch.Totals
	readableRows     bitset.BitSet
}

// repairEndedBatch replaces damaged output and error files by ones with the
// readable lines, and an error line for every other row.
func (r *repairer) repairEndedBatch(ctx context.Context, record *batch.Record) error {
	var oldFiles []*batch.File
	isDamaged := false
	for _, id := range []string{record.OutputFileID, record.ErrorFileID} {
		if file := r.inventory.Files[id]; file != nil {
			oldFiles = append(oldFiles, file)
			isDamaged = isDamaged || r.inventory.HasDamagedContent(file)
		}
	}
	if !isDamaged {
		return nil
	}
	blobs := r.store.Blobs
	writer := &outputWriter{
		output:   blobs.Create(ctx, ids.Blob.New(), disk.Results),
		failures: blobs.Create(ctx, ids.Blob.New(), disk.Results),
	}
	defer writer.output.Discard()
	defer writer.failures.Discard()
	if err := r.mergeLines(ctx, record, oldFiles, writer); err != nil {
		return err
	}
	outputID, err := r.storeOutputFile(ctx, record, "output", writer.output)
	if err != nil {
		return err
	}
	errorID, err := r.storeOutputFile(ctx, record, "error", writer.failures)
	if err != nil {
		return err
	}
	err = r.journal.Report(integrity.Lost, record.ID, "the results of %s are lost. The batch has new files, "+
		"in which those rows have the error %s; barge retry runs and pays for them again",
		describeMissingRows(&writer.readableRows, record.Total), errorResultLost.Code)
	if err != nil {
		return err
	}
	if writer.tally.Succeeded != record.Succeeded {
		if err := r.detachRetries(ctx, record.ID); err != nil {
			return err
		}
	}
	// The sweep deletes the old files, once the batch no longer refers to them.
	return r.updateBatch(ctx, record, func(stored *batch.Record) {
		stored.OutputFileID = outputID
		stored.ErrorFileID = errorID
		stored.Totals = writer.completeTally(stored)
	})
}

// completeTally keeps the spend, since the lost results were paid for.
func (w *outputWriter) completeTally(record *batch.Record) batch.Totals {
	tally := w.tally
	tally.Spend = record.Spend
	tally.LastProgressAt = record.LastProgressAt
	lostCount := record.Total - int(w.readableRows.Count())
	lost := batch.ErrorCount{Code: errorResultLost.Code, Message: errorResultLost.Message, Count: lostCount}
	tally.Errors = append([]batch.ErrorCount{lost}, record.Errors...)
	return tally
}

// resultCursor stands on one line of a file. Its current is nil at the end.
type resultCursor struct {
	next    func() (*result.Result, error, bool)
	current *result.Result
}

// seekRow returns the file's result of row, or nil. Rows must rise between calls.
func (c *resultCursor) seekRow(row int) (found *result.Result, err error) {
	for c.current != nil && c.current.Row < row && err == nil {
		c.current, err, _ = c.next()
	}
	if c.current == nil || c.current.Row != row {
		return nil, err
	}
	return c.current, nil
}

func (r *repairer) mergeLines(ctx context.Context, record *batch.Record, files []*batch.File, to *outputWriter) error {
	var cursors []*resultCursor
	for _, file := range files {
		next, stop := iter.Pull2(r.readResults(ctx, record.ID, file.Content))
		defer stop()
		cursors = append(cursors, &resultCursor{next: next, current: &result.Result{}})
	}
	inputs := r.store.Blobs.OpenRows(ctx, record.Lines)
	for row := 1; row <= record.Total; row++ {
		var found *result.Result
		var err error
		for index := 0; index < len(cursors) && found == nil && err == nil; index++ {
			found, err = cursors[index].seekRow(row)
		}
		if found != nil {
			to.readableRows.Set(uint(row))
		} else if err == nil {
			found, err = result.NewMissing(record, inputs, row, errorResultLost)
		}
		if err == nil {
			err = to.writeResult(found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *outputWriter) writeResult(found *result.Result) error {
	if found.Fallback {
		w.tally.Fallbacks++
	}
	switch {
	case !found.Failed:
		w.tally.Succeeded++
		w.tally.Incomplete.Add(found.Incomplete)
		return w.output.WriteLine(found.Row, found.Line)
	case result.IsNotRunCode(found.Cause.Code):
		w.tally.NotRun++
	case found.Cause.Code == result.CodeSkipped:
		w.tally.Skipped++
	default:
		w.tally.DeadLetters++
	}
	return w.failures.WriteLine(found.Row, found.Line)
}

// storeOutputFile returns "" for empty content.
func (r *repairer) storeOutputFile(ctx context.Context, record *batch.Record, kind string, content *blob.Writer,
) (string, error) {
	ref := content.Seal()
	if ref.Bytes == 0 {
		return "", nil
	}
	file := newOutputFile(ids.File.New(), record, kind, ref)
	return file.ID, r.store.AddPendingFile(ctx, file, content)
}

func newOutputFile(id string, record *batch.Record, kind string, content batch.BlobRef) *batch.File {
	file := &batch.File{
		ID: id, Workspace: record.Workspace, Name: record.ID + "_" + kind + ".jsonl",
		Purpose: batch.PurposeOutput, Content: content, BatchID: record.ID,
	}
	file.SetTimestamps(time.Now(), record.OutputTTLSeconds)
	return file
}

// detachRetries is for a batch whose set of failed rows changes. Row N of a
// retry is the Nth failed row of its parent, so a merge would mismatch them.
func (r *repairer) detachRetries(ctx context.Context, parentID string) error {
	for _, retry := range r.inventory.Batches {
		if retry.RetryOf != parentID {
			continue
		}
		err := r.journal.Report(integrity.Recovered, retry.ID,
			"the batch is intact, but is no longer merged as a retry of %s", parentID)
		if err != nil {
			return err
		}
		if err := r.updateBatch(ctx, retry, func(stored *batch.Record) { stored.RetryOf = "" }); err != nil {
			return err
		}
	}
	return nil
}

// updateBatch changes the stored record, and then record, which is the inventory's.
func (r *repairer) updateBatch(ctx context.Context, record *batch.Record, change func(*batch.Record)) error {
	updated, err := r.store.Batches.Update(ctx, record.ID, func(stored *batch.Record) error {
		change(stored)
		return nil
	})
	if err == nil {
		updated.Revision = record.Revision
		*record = *updated
	}
	return err
}
