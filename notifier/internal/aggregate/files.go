package aggregate

import (
	"context"
	"time"

	"github.com/barge/barge/notifier/internal/resultindex"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/store"
)

// maxRecordSizedOutput is the size up to which the files of a stopped batch may use the space for records.
const maxRecordSizedOutput = 32 << 10

// chooseDiskUse returns the use of the files of record, whose results have totals. A small batch that is cancelled
// ends even on a full disk.
func chooseDiskUse(record *batch.Record, totals batch.Totals) disk.Use {
	current := *record
	current.Totals = totals
	if record.FinalStatus != "" && current.EstimateOutputBytes() <= maxRecordSizedOutput {
		return disk.Records
	}
	return disk.Results
}

// writeFiles writes one line for each row of record, in input order, to the output file or the
// error file. An empty file is not created, and its id is "". An error from beforeStore
// discards both files. It drains results, even if it fails.
func writeFiles(
	ctx context.Context,
	records *store.Store,
	record *batch.Record,
	results resultindex.Partition,
	use disk.Use,
	beforeStore func() error,
) (outputID, errorID string, err error) {
	output := records.Blobs.Create(ctx, ids.Blob.New(), use)
	defer output.Discard()
	failures := records.Blobs.Create(ctx, ids.Blob.New(), use)
	defer failures.Discard()

	inputs := records.Blobs.OpenRows(ctx, record.Lines)
	nextRow := 1
	writeNotRun := func(endRow int) error {
		for ; nextRow < endRow; nextRow++ {
			notRun, err := result.NewMissing(record, inputs, nextRow, result.StopError(record.FinalStatus))
			if err != nil {
				return err
			}
			if err := failures.WriteLine(nextRow, notRun.Line); err != nil {
				return err
			}
		}
		return nil
	}
	err = results.Drain(ctx, func(encoded []byte) error {
		r, _, err := result.Decode(encoded)
		if err != nil {
			return err
		}
		if err := writeNotRun(r.Row); err != nil {
			return err
		}
		line, err := r.LoadLine(ctx, records.Blobs)
		if err != nil {
			return err
		}
		nextRow++
		if r.Failed {
			return failures.WriteLine(r.Row, line)
		}
		return output.WriteLine(r.Row, line)
	})
	if err == nil {
		err = writeNotRun(record.Total + 1)
	}
	if err == nil {
		err = beforeStore()
	}
	if err == nil {
		outputID, err = storeFile(ctx, records, record, "output", output)
	}
	if err == nil {
		errorID, err = storeFile(ctx, records, record, "error", failures)
	}
	return outputID, errorID, err
}

// storeFile commits content as a file of record, and returns its id, or "" if content is empty.
func storeFile(
	ctx context.Context,
	records *store.Store,
	record *batch.Record,
	kind string,
	content *blob.Writer,
) (string, error) {
	ref := content.Seal()
	if ref.Bytes == 0 {
		return "", nil
	}
	file := &batch.File{
		ID:        ids.File.New(),
		Workspace: record.Workspace,
		Name:      record.ID + "_" + kind + ".jsonl",
		Purpose:   batch.PurposeOutput,
		Content:   ref,
		BatchID:   record.ID,
	}
	file.SetTimestamps(time.Now(), record.OutputTTLSeconds)
	return file.ID, records.AddPendingFile(ctx, file, content)
}
