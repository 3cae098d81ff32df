package producer_test

import (
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/service/servicetest"
)

func TestUndeliveredRowsFollowTheSumOfDemands(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.createBatch("a", strings.Repeat("m", 30))
		f.expectRows("a1") // the minimum, without any demand
		f.sendDemand("first", 2, 1)
		f.sendDemand("first", 2, 1)
		f.sendDemand("second", 1, 1)
		f.expectRows("a2 a3 a4")
		f.sendDemand("second", 0, 3)
		f.expectRows("a5+a6+a7 a8+a9+a10")
	})
}

func TestDemandOfADeadExecutorExpires(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.sendDemand("dead", 3, 1)
		f.createBatch("a", strings.Repeat("m", 10))
		time.Sleep(2*membership.HeartbeatInterval + 2*time.Second)
		f.expectRows("a1 a2 a3")
		time.Sleep(2 * time.Second)
		f.expectRows("a4")
	})
}

func TestRowsAreOrderedByPriorityThenWorkspaceThenBatch(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.createBatch("x", "m", func(record *batch.Record) { record.Workspace = "other" }) // meets the minimum demand
		f.createBatch("low", "m", func(record *batch.Record) { record.Priority = -1 })
		f.createBatch("a", "mm")
		f.createBatch("b", "mm")
		f.createBatch("c", "mmm", func(record *batch.Record) { record.Workspace = "z" })
		f.expectRows("x1")
		for _, expected := range []string{"a1", "c1", "b1"} { // turns persist across bursts
			f.sendDemand("executor", 1, 1)
			f.expectRows(expected)
		}
		f.sendDemand("executor", 10, 1)
		f.expectRows("c2 a2 c3 b2 low1")
	})
}

func TestPriorityChangeAndPauseApplyToTheNextRow(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.createBatch("a", "mmmmm")
		f.createBatch("b", "mmmmm")
		f.updateRecord("b", func(record *batch.Record) { record.Priority = 1 })
		f.expectRows("a1")
		f.sendDemand("executor", 2, 1)
		f.updateRecord("b", func(record *batch.Record) { servicetest.Must(f.t, record.Pause(time.Now())) })
		f.expectRows("b1 b2")
		f.sendDemand("executor", 2, 1)
		f.expectRows("a2 a3")
	})
}

func TestLowerPriorityDoesNotOvertakeALongScanForRows(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.createBatch("a", "mm")
		f.createBatch("b", strings.Repeat("n", 5000)+"m", func(record *batch.Record) { record.Priority = 1 })
		f.expectRows("a1")
		f.sendDemand("executor", 1, 1)
		f.expectRows("b5001")
		if actual := f.fetchRows("other"); actual != "b1" {
			f.t.Errorf("the other upstream has the rows %q, expected b1", actual)
		}
	})
}

func TestSpentBudgetBlocksOnlyItsWorkspace(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.config.Workspaces = map[string]*config.Workspace{"w": {Name: "w", BudgetUSD: new(1.0)}}
		f.startProducer()
		f.sendDemand("executor", 100, 1)
		f.createBatch("a", "mm", func(record *batch.Record) {
			record.Priority = 1
			record.Spend = []batch.Spend{{Day: time.Now().UTC().Format(time.DateOnly), Cost: batch.Dollars(1)}}
		})
		f.createBatch("b", "m", func(record *batch.Record) { record.Workspace = "unlimited" })
		f.expectRows("b1")
	})
}
