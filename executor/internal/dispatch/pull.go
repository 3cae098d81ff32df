package dispatch

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/syncutil"
)

const openConsumerTimeout = 5 * time.Second

// runPullLoop pulls rows for q until ctx is cancelled. It logs the first of consecutive errors.
func (e *Engine) runPullLoop(ctx context.Context, q *upstreamQueue) {
	defer e.publishDemand(q, 0, 1)
	for isFailing := false; ; {
		openCtx, cancel := context.WithTimeout(ctx, openConsumerTimeout)
		fetch, err := e.deps.Rows.OpenConsumer(openCtx, q.name, e.deps.Config.Get().Execution.AckWait)
		cancel()
		for err == nil && ctx.Err() == nil {
			err = e.pullOnce(ctx, q, fetch)
			if err == nil {
				isFailing = false
			}
		}
		if syncutil.Sleep(ctx, natsRetryDelay) != nil {
			return
		}
		if !isFailing {
			e.deps.Log.Warn("cannot pull rows; retrying", "upstream", q.name, "error", err)
		}
		isFailing = true
	}
}

// pullOnce makes one pull, or waits for q.prefetchSignal if q needs no rows.
func (e *Engine) pullOnce(ctx context.Context, q *upstreamQueue, fetch FetchFunc) error {
	e.mu.Lock()
	now := time.Now()
	rowCount := e.prefetchCount(q, now)
	predictedStarts := q.startRate.predictStarts(now, 2*startRateWindow)
	rowsPerMessage := max(q.startRate.rowsPerMessage(now), min(q.rowsPerCall, maxRowsPerMessage))
	expectedMessageRows := rowsPerMessage
	if q.bufferedRows > 0 { // the producer exceeds rowsPerMessage for a prefix group, or for many batches
		expectedMessageRows = max(rowsPerMessage, q.oversizeMessageRows)
	}
	q.isPullIdle = rowCount == 0
	e.mu.Unlock()
	e.publishDemand(q, countMessages(rowCount+predictedStarts, expectedMessageRows), rowsPerMessage)
	if rowCount == 0 {
		select {
		case <-q.prefetchSignal:
		case <-ctx.Done():
		}
		return nil
	}

	fetched, err := fetch(ctx, countMessages(rowCount, expectedMessageRows))
	if err != nil {
		return err
	}
	messages := fetched.Messages()
	for first := range messages {
		// Messages that have already arrived share one acquisition of e.mu.
		arrived := append(make([]jetstream.Msg, 0, 1+len(messages)), first)
		for len(arrived) < cap(arrived) {
			arrived = append(arrived, <-messages)
		}
		e.receiveMessages(ctx, q, arrived)
	}
	return fetched.Error()
}

func countMessages(rowCount, rowsPerMessage int) int {
	return (rowCount + rowsPerMessage - 1) / rowsPerMessage
}

// publishDemand tells the producer how many messages to keep in ROWS for q.
func (e *Engine) publishDemand(q *upstreamQueue, messageCount, rowsPerMessage int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	q.lastDemand.Messages = messageCount
	q.lastDemand.RowsPerMessage = rowsPerMessage
	e.deps.Rows.PublishDemand(q.lastDemand)
}
