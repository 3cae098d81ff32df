package repair

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/result"
)

const failureCause = "The store was damaged, so the batch was stopped to avoid paying for rows twice. " +
	"A retry runs the rows that have no result."

// repairUnendedBatch leaves a batch running only if nothing of it can be lost.
// Otherwise the batch is stopped, and the next start writes its files.
func (r *repairer) repairUnendedBatch(ctx context.Context, record *batch.Record) error {
	// A lost write may have cancelled, paused or ended it.
	isOutdated := record.Revision < r.journal.LossBounds[bus.RecordsStreamName] ||
		r.journal.hasRecordLoss() && len(r.outputFiles[record.ID]) > 0
	hasDamagedInput := r.inventory.HasDamagedInput(record)
	if record.Status == batch.Scheduled {
		if !isOutdated && !hasDamagedInput {
			return nil
		}
		return r.pauseTemplate(ctx, record)
	}
	if record.IsWaitingForInput() {
		if !isOutdated {
			return nil
		}
		return r.updateBatch(ctx, record, func(waiting *batch.Record) { waiting.Fail(failureCause, time.Now()) })
	}
	stored := r.inventory.Results[record.ID]
	if stored == nil {
		stored = &integrity.StoredResults{}
	}
	lostLargeResults := slices.DeleteFunc(slices.Clone(stored.LargeResults), func(large integrity.LargeResult) bool {
		return r.inventory.CountMissingSegments(large.Ref) == 0
	})
	mayHaveLostResults := r.journal.hasLoss(bus.ResultsStreamName) || len(lostLargeResults) > 0 ||
		int(stored.Rows.Count()) < record.DoneCount()
	mayHaveLostParts := r.inventory.HasMissingParts(record) ||
		record.Native != nil && r.journal.hasLoss(bus.StateStreamName)
	if !isOutdated && !hasDamagedInput && !mayHaveLostResults && !mayHaveLostParts && record.Failure != failureCause {
		return nil
	}
	if err := r.updateBatch(ctx, record, stopBatch); err != nil {
		return err
	}
	for _, large := range lostLargeResults {
		stored.Rows.Clear(uint(large.Row))
	}
	if err := r.removeResults(ctx, record.ID, lostLargeResults); err != nil {
		return err
	}
	notRunRows, err := r.restoreResults(ctx, record, &stored.Rows)
	if err != nil {
		return err
	}
	if int(notRunRows.UnionCardinality(&stored.Rows)) < record.Total {
		if err := r.detachRetries(ctx, record.ID); err != nil {
			return err
		}
	}
	if int(stored.Rows.Count()) == record.Total {
		return r.journal.Report(integrity.Recovered, record.ID, "all %d results are intact; the next start writes the files",
			record.Total)
	}
	return r.journal.Report(integrity.Lost, record.ID, "the batch is stopped, and %s have no result. "+
		"Some may have been paid for; barge retry runs and pays for them again",
		describeMissingRows(&stored.Rows, record.Total))
}

// stopBatch also resets the counts, which the notifier computes from the stored results.
func stopBatch(record *batch.Record) {
	if record.Status == batch.Finalizing {
		record.Status = batch.InProgress
	}
	record.Fail(failureCause, time.Now())
	record.Totals = batch.Totals{Spend: record.Spend}
}

func (r *repairer) pauseTemplate(ctx context.Context, record *batch.Record) error {
	const reason = "The store was damaged, so this template may be outdated. Review it before resuming it."
	err := r.journal.Report(integrity.Recovered, record.ID, "the template is paused; review it before resuming it")
	if err != nil {
		return err
	}
	var pauseErr error
	err = r.updateBatch(ctx, record, func(stored *batch.Record) { pauseErr = stored.PauseWithReason(reason, time.Now()) })
	return errors.Join(err, pauseErr)
}

// removeResults stores the groups of the lost results again without them.
func (r *repairer) removeResults(ctx context.Context, batchID string, lost []integrity.LargeResult) error {
	lostIDs := map[uint64][]string{}
	for _, large := range lost {
		lostIDs[large.GroupSequence] = append(lostIDs[large.GroupSequence], large.Ref.ID)
	}
	for sequence, blobIDs := range lostIDs {
		msg, err := r.bus.ResultStream.GetMsg(ctx, sequence)
		if err != nil {
			return err
		}
		var oldGroup, newGroup result.Group
		err = oldGroup.Each(msg.Data, func(stored *result.Result, _ []byte) error {
			if !slices.Contains(blobIDs, stored.Large.ID) {
				newGroup.Add(stored)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := r.flushGroup(ctx, batchID, &newGroup); err != nil {
			return err
		}
		if err := r.bus.ResultStream.DeleteMsg(ctx, sequence); err != nil {
			return err
		}
	}
	return nil
}

func (r *repairer) flushGroup(ctx context.Context, batchID string, group *result.Group) error {
	if group.IsEmpty() {
		return nil
	}
	defer group.Reset()
	return r.bus.StoreResults(ctx, batchID, group.Rows, group.Encode(nil))
}

// restoreResults stores the lines of the batch's surviving output files as
// results, and adds their rows to storedRows. It returns the rows that those files show as not run.
func (r *repairer) restoreResults(ctx context.Context, record *batch.Record, storedRows *bitset.BitSet,
) (*bitset.BitSet, error) {
	// A line has no cost, but the batch's final event has the total.
	var rowCost batch.Money
	if event := r.events[record.ID]; event != nil && event.Data.RequestCounts.Completed > 0 {
		rowCost = batch.Dollars(event.Data.CostUSD / float64(event.Data.RequestCounts.Completed))
	}
	var group result.Group
	notRunRows := &bitset.BitSet{}
	for _, file := range r.outputFiles[record.ID] {
		for parsed, err := range r.readResults(ctx, record.ID, file.Content) {
			if err != nil {
				return nil, err
			}
			if parsed.Row < 1 || parsed.Row > record.Total || storedRows.Test(uint(parsed.Row)) {
				continue
			}
			if result.IsNotRunCode(parsed.Cause.Code) {
				notRunRows.Set(uint(parsed.Row))
				continue
			}
			if !parsed.Failed {
				parsed.Cost = rowCost
			}
			if err := parsed.Offload(ctx, r.store.Blobs, record.ID); err != nil {
				return nil, err
			}
			storedRows.Set(uint(parsed.Row))
			group.Add(parsed)
			if !group.Full() {
				continue
			}
			if err := r.flushGroup(ctx, record.ID, &group); err != nil {
				return nil, err
			}
		}
	}
	return notRunRows, r.flushGroup(ctx, record.ID, &group)
}
