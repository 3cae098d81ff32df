package native

import (
	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/result"
)

// chargeAttempt moves the cost of a failed attempt of the row at index from state to c.charges.
func (c *collector) chargeAttempt(index int, state *retrypolicy.State) error {
	line, err := c.readInput(index)
	usage, cost := state.TakeUncharged()
	c.charges.Add(c.buildChargeKey(line.Model), usage, cost)
	return err
}

// writeCharges adds c.charges, and the cost of the part's control row, to the next group of results.
func (c *collector) writeCharges() {
	if control := c.evidence.control; control != nil {
		c.charges.Add(c.buildChargeKey(c.part.Model), batch.Usage{}, (*config.Price)(c.part.Price).Cost(control.Usage))
	}
	for _, charge := range c.charges {
		c.results.writer.AddCharge(charge)
	}
}

// buildChargeKey names the part, so that a repeated download charges nothing twice.
func (c *collector) buildChargeKey(requestedModel string) result.ChargeKey {
	return result.ChargeKey{Source: c.part.ID, Model: c.part.Model, RequestedModelHash: result.HashModel(requestedModel)}
}
