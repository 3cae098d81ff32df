package timerqueue_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/barge/barge/scheduler/internal/timerqueue"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service/servicetest"
	"github.com/barge/barge/shared/store"
)

// storeDueBatches stores count batches whose ExpiresAt is delay from now.
func storeDueBatches(t *testing.T, records *store.Store, count int, delay time.Duration) {
	for range count {
		record := &batch.Record{ID: ids.Batch.New(), Status: batch.InProgress, ExpiresAt: time.Now().Add(delay)}
		servicetest.Must(t, records.Batches.Create(t.Context(), record.ID, record))
	}
}

func getExpiresAt(record *batch.Record) time.Time { return record.ExpiresAt }

func TestTaskRunsOnceAtEachDueTime(t *testing.T) {
	servicetest.RunWithVirtualClock(t, func(t *testing.T) {
		records := servicetest.NewEnv(t, config.Default()).Store
		const period = 13 * time.Second
		storeDueBatches(t, records, 1, time.Second)
		startedAt := time.Now()
		var runTimes []time.Duration
		reschedule := func(ctx context.Context, id string) error {
			runTimes = append(runTimes, time.Since(startedAt))
			_, err := records.Batches.Update(ctx, id, func(record *batch.Record) error {
				record.ExpiresAt = time.Now().Add(period)
				return nil
			})
			return err
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*period)
		defer cancel()
		servicetest.Must(t, timerqueue.Run(ctx, records.Catalog, timerqueue.Task{GetDueTime: getExpiresAt, Run: reschedule}))
		expected := []time.Duration{time.Second, time.Second + period, time.Second + 2*period}
		if !slices.Equal(runTimes, expected) {
			t.Errorf("the task ran at %v, expected %v", runTimes, expected)
		}
	})
}

func TestConcurrencyIsLimitedAndTaskErrorEndsRun(t *testing.T) {
	servicetest.RunWithVirtualClock(t, func(t *testing.T) {
		records := servicetest.NewEnv(t, config.Default()).Store
		storeDueBatches(t, records, 17, time.Second) // one more than may run concurrently
		errTask := errors.New("task error")
		failSlowly := func(context.Context, string) error {
			time.Sleep(time.Second)
			return errTask
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		startedAt := time.Now()
		err := timerqueue.Run(ctx, records.Catalog, timerqueue.Task{GetDueTime: getExpiresAt, Run: failSlowly})
		if duration := time.Since(startedAt); !errors.Is(err, errTask) || duration != 3*time.Second {
			t.Errorf("Run returned %v after %s, expected the task's error after 3s", err, duration)
		}
	})
}
