package deadline_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/barge/barge/scheduler/internal/deadline"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

func TestBatchExpiresAtItsCurrentDeadline(t *testing.T) {
	servicetest.RunWithVirtualClock(t, func(t *testing.T) {
		env := servicetest.NewEnv(t, config.Default())
		createBatch := func(window string, change func(*batch.Record) error) string {
			record := &batch.Record{ID: ids.Batch.New(), CompletionWindow: window}
			record.Start(time.Now())
			servicetest.Must(t, env.Store.Batches.Create(t.Context(), record.ID, record))
			if change != nil {
				synctest.Wait() // until the first deadline is scheduled
				_, err := env.Store.Batches.Update(t.Context(), record.ID, change)
				servicetest.Must(t, err)
			}
			return record.ID
		}
		storedBeforeStart := createBatch("3s", nil)
		servicetest.Start(t, env, func(ctx context.Context, env *service.Env, ready func()) error {
			ready()
			return deadline.Run(ctx, env.Store)
		})
		// The value is the age at which the batch expires, or 0 for never.
		expectedAges := map[string]time.Duration{
			storedBeforeStart:       3 * time.Second,
			createBatch("25s", nil): 25 * time.Second,
			createBatch("", nil):    0,
			createBatch("5s", func(r *batch.Record) error { return r.SetWindow("17s") }):   17 * time.Second,
			createBatch("1h", func(r *batch.Record) error { return r.SetWindow("2s") }):    2 * time.Second,
			createBatch("7s", func(r *batch.Record) error { return r.Pause(time.Now()) }):  7 * time.Second,
			createBatch("5s", func(r *batch.Record) error { return r.Cancel(time.Now()) }): 0,
		}
		time.Sleep(time.Minute)
		for id, expected := range expectedAges {
			record, err := env.Store.Batches.Get(t.Context(), id)
			servicetest.Must(t, err)
			var age time.Duration
			if record.FinalStatus == batch.Expired {
				age = record.StoppedAt.Sub(record.CreatedAt)
			}
			if age != expected {
				t.Errorf("window %q: expired at age %s, expected %s", record.CompletionWindow, age, expected)
			}
		}
	})
}
