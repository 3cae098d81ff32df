package native

import (
	"context"
	"maps"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/result"
)

// A row counts as missing only after this many consecutive downloads had equal DownloadStats.
const (
	requiredCleanDownloads      = 2
	requiredUnreadableDownloads = 5 // if any line was unreadable
)

// collectResults stores the results of an ended batch. It closes the part unless
// rows are missing that another download may contain.
func (w *partWorker) collectResults(ctx context.Context, ended provider.Batch) error {
	isRejected := ended.Failed && (ended.SucceededRows == 0 || len(ended.Files) == 0)
	if isRejected && len(ended.Files) == 0 {
		return w.handleRejection(ctx, w.parseFailedBatch(ended))
	}
	return w.withCollector(ctx, func(c *collector) error {
		var totalStats provider.DownloadStats
		for _, file := range ended.Files {
			stats, err := w.api.Results(ctx, file, func(line provider.Line) error { return c.addLine(ctx, line) })
			if flushErr := c.results.flush(ctx); flushErr != nil {
				return flushErr
			}
			switch {
			case provider.IsNotFound(err) && isRejected: // a failed batch may name files that it never wrote
			case provider.IsNotFound(err):
				return w.handleNotFound(ctx, "the results of its batch")
			case err != nil:
				return err
			}
			totalStats.Add(stats)
		}
		if isRejected && c.matchedLineCount == 0 {
			return w.handleRejection(ctx, w.parseFailedBatch(ended))
		}
		if c.isComplete() {
			return w.finishCollection(ctx, c, nil)
		}
		if totalStats != w.lastDownload {
			w.lastDownload = totalStats
			w.identicalDownloadCount = 0
		}
		w.identicalDownloadCount++
		isUnconfirmed := c.matchedLineCount == 0 || w.identicalDownloadCount < requiredUnreadableDownloads
		if totalStats.Unreadable > 0 && isUnconfirmed {
			return provider.NewMalformedError("has results that cannot be read")
		}
		if w.identicalDownloadCount < requiredCleanDownloads {
			return nil
		}
		missingOutcome := newUnfinishedOutcome(ended.Status, w.part.CancelRequested)
		if ended.Failed && c.matchedLineCount > 0 { // the batch's error stopped it before these rows
			missingOutcome = rowOutcome{outcome: w.parseFailedBatch(ended).outcome, isNotRun: true}
		}
		return w.finishCollection(ctx, c, func(int) rowOutcome { return missingOutcome })
	})
}

// closeWithOutcomes closes the part, with getOutcome as the outcome of each row that has no result.
func (w *partWorker) closeWithOutcomes(ctx context.Context, getOutcome func(row int) rowOutcome) error {
	return w.withCollector(ctx, func(c *collector) error { return w.finishCollection(ctx, c, getOutcome) })
}

// withCollector calls use with a collector for the part. If the input cannot be
// read because the batch has ended, it closes the part instead.
func (w *partWorker) withCollector(ctx context.Context, use func(*collector) error) error {
	c := &collector{
		batch:       w.batch,
		record:      w.batch.readRecord(),
		part:        w.part,
		client:      w.client,
		config:      w.config,
		schemas:     w.schemas,
		results:     w.storage.newResultSink(w.batch),
		inputs:      w.storage.newSpool(disk.Results),
		retryStates: map[int]native.RetryState{},
		charges:     result.Charges{},

		errorBodies:   w.storage.newSpool(disk.Results),
		deferredLines: map[int]deferredLine{},
		lastFailures:  map[int]signature{},
		evidence: evidence{
			model: w.part.UpstreamModel, isModelKnown: w.hasModelSucceeded(), failureCounts: map[signature]int{},
		},
	}
	defer c.close()
	if err := c.copyInputs(w.storage.blobs.OpenRows(ctx, c.record.Lines)); err != nil {
		if err := w.storage.ignoreErrorIfEnded(ctx, w.batch.id, err); err != nil {
			return err
		}
		return w.releaseRows(ctx)
	}
	return use(c)
}

func (w *partWorker) finishCollection(ctx context.Context, c *collector, getOutcome func(row int) rowOutcome) error {
	retryStates, err := c.resolvePendingRows(ctx, getOutcome)
	if err != nil {
		return err
	}
	return w.closePart(ctx, partClosure{retryStates: retryStates, onClosed: func(queue *modelQueue) {
		maps.Copy(w.batch.lastFailures, c.lastFailures)
		switch {
		case c.evidence.successCount > 0:
			w.client.getThrottle(w.part.UpstreamModel).hasSucceeded = true
			queue.bisection.rejectionCount = 0
			queue.bisection.failsAfterAcceptance = false
			queue.suspension = backoff{}
		case c.providerFailure != nil:
			w.suspendQueue(queue, c.providerFailure)
		case c.evidence.control != nil:
			queue.suspension = backoff{}
		}
	}})
}
