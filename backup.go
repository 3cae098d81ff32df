package barge

import (
	"context"

	"github.com/barge/barge/internal/process"
	"github.com/barge/barge/shared/backup"
)

// Backup copies all data to a new file at path. The source is opts.NATS if it is set, and otherwise opts.DataDir.
// Servers may be running on it: the backup holds everything that was acknowledged before the call.
func Backup(ctx context.Context, opts Options, path string) (contents *backup.Contents, err error) {
	return process.Backup(ctx, process.Options(opts), path)
}

// Restore restores the backup at path to opts.NATS if it is set, and otherwise to opts.DataDir. It rejects a
// destination that already has Barge data.
func Restore(ctx context.Context, opts Options, path string) (*backup.Contents, error) {
	return process.Restore(ctx, process.Options(opts), path)
}
