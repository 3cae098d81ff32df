package native

import (
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

func TestPartsAreOrderedByPriorityThenWorkspaceThenBatch(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.settings.Native.QueuedRows = 1
		f.createBatch("x", 1, func(record *batch.Record) { record.Workspace = "other" })
		f.startLeader()
		f.waitForSubmissions(1) // it fills the provider's queue while the others are created
		f.createBatch("a", 2)
		f.createBatch("b", 2)
		f.createBatch("c", 3, func(record *batch.Record) { record.Workspace = "z" })
		f.createBatch("u", 1, func(record *batch.Record) {
			record.Workspace = "other"
			record.Priority = 1
		})
		f.waitForSubmissions(9)
		f.expectSubmissions("x1", "u1", "a1", "c1", "b1", "c2", "a2", "c3", "b2")
	})
}

func TestBudgetBoundsReservationsAndWaitsForTotals(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		// A row reserves $1: 100 output tokens at half the price.
		f.config.Models[0].Price = &config.Price{Output: 20_000}
		f.config.Workspaces = map[string]*config.Workspace{"w": {Name: "w", BudgetUSD: new(2.5)}}
		setSpend := func(rowCount int, usd float64) {
			f.updateRecord("a", func(record *batch.Record) {
				record.Succeeded = rowCount
				record.Spend = []batch.Spend{{Day: time.Now().UTC().Format(time.DateOnly), Cost: batch.Dollars(usd)}}
				record.ResultSequence, _ = f.env.Bus.LastResultSequence(f.t.Context(), record.ID)
			})
		}
		f.createBatch("a", 6)
		f.startLeader()
		f.waitForMessage("is reserved")
		time.Sleep(time.Minute) // the part ends, but its results are not in the totals
		if reserved := f.readRecord().Native.Reserved; reserved != batch.Dollars(3) {
			f.t.Errorf("reserved $%g, expected $3", reserved.USD())
		}
		// The third row's worst case exceeds the remainder. No other may join it.
		f.expectSubmissions("a1 a2", "a3")

		setSpend(3, 2)
		f.waitForSubmissions(3)
		time.Sleep(time.Minute)
		setSpend(4, 3)
		if wait := f.waitForMessage("has spent $3"); wait.Reason != batch.WaitBudget {
			f.t.Errorf("the wait reason is %s, expected %s", wait.Reason, batch.WaitBudget)
		}
		f.expectSubmissions("a1 a2", "a3", "a4")
	})
}
