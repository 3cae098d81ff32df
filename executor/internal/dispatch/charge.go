package dispatch

import (
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/result"
)

// addCharge queues the cost of a call of f to model that gives no row its result. The caller starts the writer.
func (f *flow) addCharge(model string, usage batch.Usage, cost batch.Money) {
	b := f.batch
	if b.charges == nil {
		b.charges = result.Charges{}
		b.chargeSource = ids.Process.New()
	}
	key := result.ChargeKey{Source: b.chargeSource, Model: model, RequestedModelHash: result.HashModel(f.rowModel)}
	if total, isChanged := b.charges.Add(key, usage, cost); isChanged {
		if b.pending.charges == nil {
			b.pending.charges = result.Charges{}
		}
		b.pending.charges[key] = total
	}
}
