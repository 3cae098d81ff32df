package aggregate

import (
	"testing"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
)

func TestRepeatedAndLateChargesCountOnce(t *testing.T) {
	totals := newAccumulator([]batch.ModelUse{{Name: "a"}, {Name: "b"}})
	addCharge := func(source string, total int64) {
		key := result.ChargeKey{Source: source, Model: "b", RequestedModelHash: result.HashModel("b")}
		totals.addCharge(result.Charge{ChargeKey: key, Usage: batch.Usage{Output: total}, Cost: batch.Money(total)})
	}
	for _, total := range []int64{1, 3, 3, 1, 7, 3} {
		addCharge("first", total)
	}
	addCharge("second", 2)
	if usage, cost := totals.TotalUsage(); usage.Output != 9 || cost != 9 || totals.ByModel[1].Cost != 9 {
		t.Errorf("got %+v, expected 9 tokens, and a cost of 9 for the second model", totals.Totals)
	}
}
