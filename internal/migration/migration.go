// Package migration converts the data of earlier formats to bus.FormatVersion, at the start of a process.
//
// It uses only the NATS API, so the same code serves an embedded server and a cluster. Every step is idempotent, and
// no message changes its sequence, to which revisions, offsets and clients' cursors refer.
package migration

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/bus"
)

const role = "migration"

type step struct {
	name string
	run  func(context.Context, *bus.Bus) error
}

// steps convert format 1 to format 2.
var steps = []step{
	{"wait for the processes of the earlier release to stop", waitForEarlierProcesses},
	{"mark the data with the new format", markFormat},
	{"wait for the processes that started meanwhile", waitForEarlierProcesses},
	{"prefix the subjects", prefixSubjects},
	{"move the segments of large files", moveSegments},
	{"delete the Object Store", deleteObjectStream},
}

// Run returns once the data has the current format. It is the value of bus.Options.Migrate. Of several processes that
// call it concurrently, one migrates and the others wait.
func Run(ctx context.Context, b *bus.Bus) error {
	if isPending, err := isMigrationPending(ctx, b); err != nil || !isPending {
		return err
	}
	b.Log.Info("the data has an earlier format; Barge is not ready until it is migrated", "format", bus.FormatVersion)
	leadCtx, stopLeading := context.WithCancel(ctx)
	defer stopLeading()
	var err error
	b.Elector.Lead(leadCtx, role, func(termCtx context.Context) error {
		err = runSteps(termCtx, b)
		if termCtx.Err() == nil { // or else the lease was lost, and the next term continues
			stopLeading()
		}
		return nil
	})
	return errors.Join(err, ctx.Err())
}

func runSteps(ctx context.Context, b *bus.Bus) error {
	if isPending, err := isMigrationPending(ctx, b); err != nil || !isPending {
		return err
	}
	startedAt := time.Now()
	for _, step := range steps {
		b.Log.Info("migrating the data", "step", step.name)
		if err := step.run(ctx, b); err != nil {
			return fmt.Errorf("migrate to format %d: %s: %w", bus.FormatVersion, step.name, err)
		}
	}
	b.Log.Info("migrated the data", "duration", time.Since(startedAt).Round(time.Millisecond).String())
	return nil
}

func isMigrationPending(ctx context.Context, b *bus.Bus) (bool, error) {
	if _, err := b.JS.Stream(ctx, ObjectStreamName); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err == nil, err
	}
	return hasEarlierRecords(ctx, b)
}

func hasEarlierRecords(ctx context.Context, b *bus.Bus) (bool, error) {
	records, err := b.JS.Stream(ctx, bus.RecordsStreamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return bus.GetFormat(records.CachedInfo().Config.Metadata) < bus.FormatVersion, nil
}

// markFormat is the first change. Until then the earlier release can still run, and afterwards it rejects the data.
func markFormat(ctx context.Context, b *bus.Bus) error {
	if isUnmarked, err := hasEarlierRecords(ctx, b); err != nil || !isUnmarked {
		return err
	}
	objects, err := EnsureObjectStream(ctx, b)
	if err != nil {
		return err
	}
	if err := checkFreeBytes(b, objects, minFreeBytesForStart); err != nil {
		return err
	}
	return upgradeStream(ctx, b, bus.RecordsStreamName)
}

func deleteObjectStream(ctx context.Context, b *bus.Bus) error {
	return deleteStream(ctx, b, ObjectStreamName)
}
