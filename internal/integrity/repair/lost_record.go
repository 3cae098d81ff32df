package repair

import (
	"context"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/internal/natsserver/filestore"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/protocol/endpoint"
)

func (r *repairer) loadEvents(ctx context.Context) error {
	messages, err := r.inventory.ListMessages(ctx, events.StreamName)
	if err != nil {
		return err
	}
	r.events = map[string]*events.Event{}
	return filestore.ReadEach(messages, func(_ filestore.Message, data []byte) error {
		event := &events.Event{}
		if err := json.Unmarshal(data, event); err != nil {
			return err
		}
		record := r.inventory.Batches[event.Data.ID]
		isRejectedSubmit := event.Data.RequestCounts.Total == 0
		if !isRejectedSubmit && (record == nil || !record.Status.HasEnded()) {
			r.events[event.Data.ID] = event
		}
		return nil
	})
}

// recreateBatches creates a stopped record for each batch that has results or outputs but no record.
func (r *repairer) recreateBatches(ctx context.Context) error {
	outputs := map[string][]batch.BlobRef{}
	for id := range r.inventory.Results {
		outputs[id] = nil
	}
	for id, files := range r.outputFiles {
		for _, file := range files {
			outputs[id] = append(outputs[id], file.Content)
		}
	}
	for _, orphan := range r.orphans {
		if orphan.BatchID != "" && r.journal.hasRecordLoss() { // otherwise it is a user's upload of another server's output
			outputs[orphan.BatchID] = append(outputs[orphan.BatchID], orphan.Ref)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(outputs)) {
		if r.inventory.Batches[id] != nil {
			continue
		}
		if err := r.recreateBatch(ctx, id, outputs[id]); err != nil {
			return err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.events)) {
		if r.inventory.Batches[id] == nil && r.journal.hasRecordLoss() {
			err := r.journal.Report(integrity.Lost, id, "the batch's record is lost, and none of its results is stored")
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *repairer) recreateBatch(ctx context.Context, id string, outputs []batch.BlobRef) error {
	createdAt, _ := ids.Batch.Time(id)
	record := &batch.Record{ID: id, Workspace: r.defaultWorkspace, Status: batch.InProgress, CreatedAt: createdAt}
	record.Endpoint = endpoint.Chat
	record.CompletionWindow = "24h"
	record.Fail(failureCause, time.Now())
	for _, file := range r.outputFiles[id] {
		record.Workspace = file.Workspace
	}
	if event := r.events[id]; event != nil {
		record.Workspace = event.Data.Workspace
		record.Total = event.Data.RequestCounts.Total
		if event.Data.Metadata != nil {
			record.Metadata = *event.Data.Metadata
		}
		if event.Type == events.Cancelled {
			record.Status = batch.Cancelling
			record.FinalStatus = batch.Cancelled
		}
	}
	sample, lastRow, err := r.sampleResults(ctx, id, outputs)
	if err != nil {
		return err
	}
	record.Total = max(record.Total, lastRow)
	isFound, err := r.findInput(ctx, record, sample)
	if err != nil {
		return err
	}
	if !isFound { // a blob that does not exist, so that a read fails with blob.ErrNotFound
		record.Lines = batch.BlobRef{ID: ids.Blob.New(), Bytes: 1}
	}
	err = r.journal.Report(integrity.Recovered, id,
		"recreated the batch's record in the workspace %s, with default settings", record.Workspace)
	if err != nil {
		return err
	}
	if !isFound && r.events[id] == nil {
		err := r.journal.Report(integrity.Lost, id, "the number of rows is unknown; any after row %d are lost", record.Total)
		if err != nil {
			return err
		}
	}
	r.inventory.Batches[id] = record
	delete(r.orphans, record.Lines.ID)
	return r.store.Batches.Create(ctx, id, record)
}

// sampleResults returns one result line of the batch, and the highest row that has a result.
func (r *repairer) sampleResults(
	ctx context.Context,
	id string,
	outputs []batch.BlobRef,
) (sample []byte, lastRow int, err error) {
	for _, ref := range outputs {
		for parsed, err := range r.readResults(ctx, id, ref) {
			if err != nil {
				return nil, 0, err
			}
			if parsed.Row > lastRow {
				lastRow = parsed.Row
				sample = append(sample[:0], parsed.Line...)
			}
		}
	}
	stored := r.inventory.Results[id]
	if stored == nil {
		return sample, lastRow, nil
	}
	for row := range stored.Rows.EachSet() {
		lastRow = max(lastRow, int(row))
	}
	if sample == nil {
		sample = stored.SampleLine
	}
	for _, large := range stored.LargeResults {
		if sample == nil && r.inventory.CountMissingSegments(large.Ref) == 0 {
			sample, err = r.store.Blobs.ReadRange(ctx, large.Ref, 0, int(large.Ref.Bytes))
			return sample, lastRow, err
		}
	}
	return sample, lastRow, nil
}

// indexFiles sorts the files into the outputs of each batch and the possible inputs.
func (r *repairer) indexFiles() {
	r.outputFiles = map[string][]*batch.File{}
	for _, file := range r.inventory.Files {
		if file.Purpose == batch.PurposeOutput && file.BatchID != "" {
			r.outputFiles[file.BatchID] = append(r.outputFiles[file.BatchID], file)
		} else if file.Purpose == batch.PurposeBatch {
			r.inputCandidates = append(r.inputCandidates, inputCandidate{ref: file.Content, file: file})
		}
	}
	for _, orphan := range r.orphans {
		if orphan.BatchID == "" {
			r.inputCandidates = append(r.inputCandidates, inputCandidate{ref: orphan.Ref})
		}
	}
	slices.SortFunc(r.inputCandidates, func(a, b inputCandidate) int { return strings.Compare(a.ref.ID, b.ref.ID) })
}
