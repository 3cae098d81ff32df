// Package deadline stops each batch whose completion window has passed. The
// notifier then ends it.
package deadline

import (
	"context"
	"time"

	"github.com/barge/barge/scheduler/internal/timerqueue"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/store"
)

// Run expires each batch in records at its deadline, until ctx ends or a NATS request fails.
func Run(ctx context.Context, records *store.Store) error {
	expireBatch := func(ctx context.Context, id string) error {
		_, err := records.Batches.Update(ctx, id, func(record *batch.Record) error {
			record.Expire(time.Now())
			return nil
		})
		return err
	}
	return timerqueue.Run(ctx, records.Catalog, timerqueue.Task{GetDueTime: getDeadline, Run: expireBatch})
}

func getDeadline(r *batch.Record) time.Time {
	if !r.CanStop() {
		return time.Time{}
	}
	return r.ExpiresAt
}
