package producer_test

import (
	"testing"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/rows"
)

func (f *fixture) sendBlocks(executor string, messageCount int, blocked ...bus.RowSelector) {
	demand := bus.Demand{Executor: executor, Upstream: "main", Messages: messageCount, Blocked: blocked}
	bus.Demands.Publish(f.env.Bus.Client, demand)
	waitUntilIdle()
}

func TestBatchIsSkippedWhileEveryExecutorWithDemandBlocksIt(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.sendBlocks("idle", 0)
		f.sendBlocks("first", 2, bus.RowSelector{Batch: "a"})
		f.createBatch("a", "mmmm")
		f.createBatch("b", "m")
		f.expectRows("b1")
		f.sendBlocks("second", 1)
		f.expectRows("a1 a2 a3")
	})
}

func TestRowsOfBlockedModelArePublishedOnceWhenItIsUnblocked(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.config.Models[1].Upstream = "main"
		f.startProducer()
		f.sendBlocks("executor", 2, bus.RowSelector{Model: "n", Endpoint: rows.DefaultEndpoint})
		f.createBatch("a", "mnmnm")
		f.expectRows("a1 a3")
		f.sendBlocks("executor", 9)
		f.expectRows("a2 a4 a5")
	})
}
