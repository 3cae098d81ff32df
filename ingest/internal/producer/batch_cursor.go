package producer

import (
	"context"
	"maps"
	"time"

	"github.com/bits-and-blooms/bitset"
	"github.com/nats-io/nats.go"

	"github.com/barge/barge/ingest/internal/rowplan"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/fairqueue"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/telemetry"
)

// maxScannedRows bounds the rows of other upstreams that one readNextRow reads,
// so that it does not delay the other cursors.
const maxScannedRows = 2048

// batchCursor iterates over the rows of one batch that are routed to one upstream.
type batchCursor struct {
	record      *batch.Record
	upstream    string
	models      map[string]bool  // the batch's proxy-mode models on upstream
	transferred *transferredRows // as of the last reconciliation; nil if there are none
	traceHeader nats.Header      // nil unless the batch is traced
	reader      *blob.RowReader

	plan       *rowplan.Plan // nil for input order
	awaitsPlan bool
	cancelPlan context.CancelFunc // nil if no build was started
	lineBuffer []byte             // for reads through plan

	position         int           // of the next row to consider, from 1
	existingRows     bitset.BitSet // queued or stored, so not to be published
	publishedCount   int           // since the last reconciliation
	scanLimitReached bool          // its last turn stopped at maxScannedRows

	blockState
	reconcileState

	subject         string // a cache, valid for subjectPriority
	subjectPriority int
}

func newBatchCursor(
	record *batch.Record,
	upstream string,
	models map[string]bool,
	reader *blob.RowReader,
) *batchCursor {
	cursor := &batchCursor{record: record, upstream: upstream, models: models, reader: reader, position: 1}
	if record.Trace != "" {
		cursor.traceHeader = nats.Header{}
		telemetry.Inject(record.Trace, cursor.traceHeader.Set)
	}
	return cursor
}

func (c *batchCursor) fairQueueKey() fairqueue.Key {
	return fairqueue.Key{Priority: c.record.Priority, Workspace: c.record.Workspace, Batch: c.record.ID}
}

func (c *batchCursor) isExhausted() bool { return c.position > c.record.Total }

// isBurstDone reports whether the cursor has no further row for the current burst.
func (c *batchCursor) isBurstDone() bool {
	return c.isExhausted() || c.scanLimitReached
}

func (c *batchCursor) markExhausted() {
	c.position = c.record.Total + 1
	c.reconcileAt = time.Now().Add(c.getReconcileInterval())
	c.reader.Shrink(0)
}

// readNextRow returns the next row to publish. Its Line is valid until the next call.
func (c *batchCursor) readNextRow() (row bus.Row, found bool, err error) {
	for scannedCount := 0; !found && !c.isExhausted(); c.position++ {
		if scannedCount == maxScannedRows {
			c.scanLimitReached = true
			return row, false, nil
		}
		number := c.plan.Row(c.position)
		if c.canSkipUnread(number) {
			continue
		}
		if row, err = c.readRow(number); err != nil {
			return row, false, err
		}
		scannedCount++
		hasAllModels := len(c.models) == len(c.record.Models)
		found = hasAllModels || c.transferred.contains(number)
		if !found || len(c.blockedModels) > 0 {
			model := rows.ParseModel(row.Line, c.record.Models[0].Name)
			found = (found || c.models[model]) && !c.skipIfBlocked(model)
		}
	}
	if found {
		c.publishedCount++
		if c.firstSkippedPosition > 0 {
			c.existingRows.Set(uint(row.Number))
		}
	}
	if c.isExhausted() {
		c.markExhausted()
	}
	return row, found, nil
}

func (c *batchCursor) canSkipUnread(row int) bool {
	return c.existingRows.Test(uint(row)) || len(c.models) == 0 && !c.transferred.contains(row)
}

func (c *batchCursor) readRow(number int) (row bus.Row, err error) {
	if c.plan.IsReordered() {
		c.lineBuffer, row.Offset, err = c.plan.Read(number, c.lineBuffer)
		row.Line = c.lineBuffer
	} else {
		row.Line, row.Offset, err = c.reader.Read(number)
	}
	row.Number = number
	row.PrefixKey = c.plan.GetPrefixKey(c.position)
	row.CachePrefixes = c.plan.ListCachePrefixes(number)
	row.Size = len(row.Line)
	return row, err
}

// setPlan restarts the cursor in the order of plan, skipping the rows that it has already passed.
func (c *batchCursor) setPlan(plan *rowplan.Plan) {
	c.rewindToSkippedRows()
	for row := 1; row < c.position; row++ {
		c.existingRows.Set(uint(row))
	}
	c.plan = plan
	c.position = 1
	c.reader.Shrink(0)
}

func (c *batchCursor) getSubject() string {
	if c.subject == "" || c.subjectPriority != c.record.Priority {
		c.subject = bus.RowSubject(c.record.Priority, c.upstream, c.record.ID)
		c.subjectPriority = c.record.Priority
	}
	return c.subject
}

// buildHeader returns the batch's trace context and, for a transferred row with
// failed attempts, its retry state.
func (c *batchCursor) buildHeader(row int) (nats.Header, error) {
	if c.transferred != nil {
		if state, found := c.transferred.retryStates[row]; found {
			header, err := state.Header()
			maps.Copy(header, c.traceHeader)
			return header, err
		}
	}
	return c.traceHeader, nil
}
