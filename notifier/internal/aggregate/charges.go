package aggregate

import "github.com/barge/barge/shared/result"

// addCharge adds to the totals what charge has beyond the last one with its key, and returns that increase.
func (a *accumulator) addCharge(charge result.Charge) (increase result.Charge) {
	previous := a.charges[charge.ChargeKey]
	increase = result.Charge{ChargeKey: charge.ChargeKey}
	if charge.Cost < previous.Cost || charge.Usage.Input < previous.Usage.Input ||
		charge.Usage.Output < previous.Usage.Output {
		return increase // a late copy of an earlier write
	}
	if a.charges == nil {
		a.charges = result.Charges{}
	}
	a.charges[charge.ChargeKey] = charge
	increase.Usage = charge.Usage.Subtract(previous.Usage)
	increase.Cost = charge.Cost - previous.Cost
	if index, found := a.modelIndexes[charge.RequestedModelHash]; found {
		a.ByModel[index].Usage.Add(increase.Usage)
		a.ByModel[index].Cost += increase.Cost
	}
	spend := a.getOrAddSpend(charge.Model)
	spend.Usage.Add(increase.Usage)
	spend.Cost += increase.Cost
	return increase
}
