package escrow

import (
	"context"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/store"
)

// checkpoint is a stored cost, which is in the batch records once their totals have reached its sequences.
type checkpoint struct {
	cost      batch.Money
	sequences map[string]uint64 // of RESULTS, by batch ID; 0 until readSequences
}

func (c *checkpoint) addCost(batchID string, cost batch.Money) {
	if c.sequences == nil {
		c.sequences = map[string]uint64{}
	}
	c.cost += cost
	c.sequences[batchID] = 0
}

func (c *checkpoint) readSequences(ctx context.Context, streams *bus.Bus) (err error) {
	for batchID := range c.sequences {
		if c.sequences[batchID], err = streams.LastResultSequence(ctx, batchID); err != nil {
			return err
		}
	}
	return nil
}

func (c *checkpoint) merge(other checkpoint) {
	for batchID := range other.sequences {
		c.addCost(batchID, 0)
	}
	c.cost += other.cost
}

func (c *checkpoint) isRecorded(catalog *store.Catalog) bool {
	for batchID, sequence := range c.sequences {
		if record := catalog.Active(batchID); record != nil && record.ResultSequence < sequence {
			return false
		}
	}
	return true
}
