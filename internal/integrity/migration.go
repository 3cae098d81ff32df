package integrity

import (
	"context"
	"slices"

	"github.com/barge/barge/internal/migration"
	"github.com/barge/barge/shared/bus"
)

// explainMigration accounts for what a migration removes from the Object Store of format 1, which the manifest
// does not show: its oldest blocks, and finally the stream. An audit then shows whether their segments were moved.
func (i *Inspection) explainMigration(ctx context.Context) error {
	objects := i.Streams[migration.ObjectStreamName]
	i.isMigrating = objects != nil && i.Streams[bus.SegmentsStreamName] != nil
	if !i.isMigrating {
		return nil
	}
	if !i.Manifest.IsCleanStop {
		objects.UnexplainedBlocks = slices.DeleteFunc(objects.UnexplainedBlocks, func(index uint32) bool {
			return len(objects.Blocks) == 0 || index <= objects.Blocks[0].Index
		})
	}
	if objects.Metadata != nil || !objects.isIntact() {
		return nil
	}
	messages, err := i.ListMessages(ctx, migration.ObjectStreamName)
	if err == nil && len(messages) == 0 { // NATS deletes a stream's metadata first
		i.obsoleteDirectory = objects.Directory
		delete(i.Streams, migration.ObjectStreamName)
	}
	return err
}
