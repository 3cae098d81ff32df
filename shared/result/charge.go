package result

import "github.com/barge/barge/shared/batch"

// Charge is the cost of calls that gave no row its result: failed attempts and control requests. It is stored as soon
// as such a call ends, so that no restart loses it.
type Charge struct {
	ChargeKey
	// Usage and Cost are running totals for the key, so a Charge that is stored twice counts once.
	Usage batch.Usage
	Cost  batch.Money
}

// ChargeKey identifies the running totals of one writer. Its models are those of a Result.
type ChargeKey struct {
	Source             string // unique within the batch
	Model              string
	RequestedModelHash uint32
}

// Charges holds running totals.
type Charges map[ChargeKey]Charge

// Add adds to the totals of key, and returns them. It returns false if there is nothing to add.
func (c Charges) Add(key ChargeKey, usage batch.Usage, cost batch.Money) (total Charge, isChanged bool) {
	if cost == 0 && usage == (batch.Usage{}) {
		return total, false
	}
	total = c[key]
	total.ChargeKey = key
	total.Usage.Add(usage)
	total.Cost += cost
	c[key] = total
	return total, true
}

// AddCharge appends charge, encoded as a result for row 0.
func (g *Group) AddCharge(charge Charge) {
	g.Add(&Result{
		Model:              charge.Model,
		RequestedModelHash: charge.RequestedModelHash,
		Usage:              charge.Usage,
		Cost:               charge.Cost,
		Cause:              Error{Code: charge.Source},
	})
}

// AsCharge returns the Charge that r encodes, and false if r is a row's result.
func (r *Result) AsCharge() (Charge, bool) {
	key := ChargeKey{Source: r.Cause.Code, Model: r.Model, RequestedModelHash: r.RequestedModelHash}
	return Charge{ChargeKey: key, Usage: r.Usage, Cost: r.Cost}, r.Row == 0
}
