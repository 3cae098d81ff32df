package migration

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/syncutil"
)

const (
	pollInterval = 250 * time.Millisecond
	logInterval  = 10 * time.Second
)

// waitForEarlierProcesses returns once no process follows the records. Every running process does so with an ephemeral
// consumer, which a process of this release creates only after the migration.
func waitForEarlierProcesses(ctx context.Context, b *bus.Bus) error {
	if b.Embedded {
		return nil
	}
	warnings := rate.Sometimes{Interval: logInterval}
	for {
		count, err := countFollowers(ctx, b)
		if err != nil || count == 0 {
			return err
		}
		warnings.Do(func() {
			b.Log.Warn("cannot migrate the data while other processes use it: stop every process of the earlier release",
				"stream", bus.RecordsStreamName, "consumers", count)
		})
		if err := syncutil.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// countFollowers includes the consumers of a process that has just ended, which NATS removes after a few seconds. A
// process that is only reconnecting looks the same.
func countFollowers(ctx context.Context, b *bus.Bus) (int, error) {
	records, err := b.JS.Stream(ctx, bus.RecordsStreamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	count := 0
	consumers := records.ListConsumers(ctx)
	for consumer := range consumers.Info() {
		if consumer.Config.Durable == "" {
			count++
		}
	}
	return count, consumers.Err()
}
