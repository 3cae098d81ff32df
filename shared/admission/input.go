package admission

import (
	"context"
	"time"

	"github.com/barge/barge/shared/batch"
)

// StartWithInput is the second half of Create for a batch that waited for its input. prepared is a copy of its record
// with the rows. They are admitted under the current rights of the batch's key, and then onAdmitted must store them.
// The error satisfies IsRejection if the configuration forbids the batch, and is a *batch.StateError if the batch no
// longer waits.
func (c *Creator) StartWithInput(ctx context.Context, prepared *batch.Record, onAdmitted func() error) error {
	owner, err := c.FindOwner(ctx, prepared)
	if err != nil {
		return err
	}
	if err := c.Admit(ctx, owner, prepared); err != nil {
		return err
	}
	if err := onAdmitted(); err != nil {
		return err
	}
	if c.needsPreparation(ctx, prepared) {
		prepared.Preparation = batch.PreparationPending
	}
	_, err = c.Store.Batches.Update(ctx, prepared.ID, func(r *batch.Record) error {
		return r.StartWithInput(prepared, time.Now())
	})
	return err
}
