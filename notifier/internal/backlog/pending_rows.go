package backlog

import (
	"maps"
	"math"
	"slices"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

// pendingRows describes the rows of one batch that wait for one model.
type pendingRows struct {
	model, upstream           string
	rowCount                  int
	inputTokens, outputTokens float64 // estimated
}

// rowCounter divides the unfinished rows of batches by model. It reuses its buffers from one batch to the next.
type rowCounter struct {
	cfg             *config.Config
	upstreamByModel map[string]string
	spendByModel    map[string]batch.Spend // of the current batch, over all days
	pending         []pendingRows          // of the current batch
}

func newRowCounter(cfg *config.Config) *rowCounter {
	return &rowCounter{cfg: cfg, upstreamByModel: map[string]string{}, spendByModel: map[string]batch.Spend{}}
}

// listPendingRows returns an entry for each model for which record has rows without a result. The slice is valid
// until the next call.
func (c *rowCounter) listPendingRows(record *batch.Record) []pendingRows {
	c.sumSpend(record)
	c.pending = c.pending[:0]
	for index, model := range record.Models {
		c.pending = append(c.pending, pendingRows{model: model.Name, rowCount: record.CountPendingRows(index)})
	}
	if record.Native != nil {
		for _, model := range slices.Sorted(maps.Keys(record.Native.ProxyRowCounts)) {
			c.moveTransferredRows(record, model)
		}
	}
	c.pending = slices.DeleteFunc(c.pending, func(pending pendingRows) bool { return pending.rowCount <= 0 })
	for i := range c.pending {
		c.pending[i].upstream = c.findUpstream(c.pending[i].model)
		c.estimateTokens(record, &c.pending[i])
	}
	return c.pending
}

func (c *rowCounter) sumSpend(record *batch.Record) {
	clear(c.spendByModel)
	for _, spend := range record.Spend {
		sum := c.spendByModel[spend.Model]
		sum.Rows += spend.Rows
		sum.Usage.Add(spend.Usage)
		c.spendByModel[spend.Model] = sum
	}
}

// moveTransferredRows moves to fallbackModel the unfinished rows that native mode has transferred to it. Unlike a
// fallback in proxy mode, such rows never return to their own upstream.
func (c *rowCounter) moveTransferredRows(record *batch.Record, fallbackModel string) {
	if record.IsNative(fallbackModel) {
		return
	}
	unfinishedCount := record.Native.ProxyRowCounts[fallbackModel] - c.spendByModel[fallbackModel].Rows
	for index, totals := range record.ByModel {
		if record.Models[index].Name == fallbackModel {
			unfinishedCount += totals.DoneCount // these rows requested fallbackModel
		}
	}
	moved := pendingRows{model: fallbackModel}
	for index, model := range record.Models {
		if record.IsNative(model.Name) {
			rowCount := max(min(unfinishedCount-moved.rowCount, c.pending[index].rowCount), 0)
			c.pending[index].rowCount -= rowCount
			moved.rowCount += rowCount
		}
	}
	c.pending = append(c.pending, moved)
}

func (c *rowCounter) findUpstream(model string) string {
	upstream, isCached := c.upstreamByModel[model]
	if !isCached {
		upstream, _ = c.cfg.QueueFor(model)
		c.upstreamByModel[model] = upstream
	}
	return upstream
}

// estimateTokens uses the mean usage of the batch's results on the model. Until there is one, it estimates the input
// from the size of the rows, and no output.
func (c *rowCounter) estimateTokens(record *batch.Record, pending *pendingRows) {
	sample := c.spendByModel[pending.model]
	if sample.Usage.Input == 0 {
		sample = batch.Spend{Rows: record.Total, Usage: batch.Usage{Input: record.Lines.Bytes / batch.BytesPerToken}}
	}
	scale := float64(pending.rowCount) / float64(sample.Rows)
	pending.inputTokens = math.Round(scale * float64(sample.Usage.Input))
	pending.outputTokens = math.Round(scale * float64(sample.Usage.Output))
}
