package repair

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/internal/natsserver/filestore"
)

// restorePreservedBlocks puts back the blocks that were copied before a running
// server truncated them, so that their intact records are salvaged too.
func (j *Journal) restorePreservedBlocks(ctx context.Context) error {
	root := filepath.Join(j.directory, natsserver.DamagedBlocksDirectoryName)
	names, err := filestore.ListStreamNames(root)
	if err != nil || len(names) == 0 {
		return err
	}
	inspection, err := integrity.Inspect(ctx, j.directory, integrity.Full)
	if err != nil {
		return err
	}
	for _, name := range names {
		copies, err := filestore.OpenStream(root, name)
		if err != nil {
			return err
		}
		messages, err := inspection.ListMessages(ctx, name)
		if err != nil {
			return err
		}
		for _, preserved := range copies.Blocks {
			if err := j.restoreBlock(inspection.Streams[name], messages, preserved); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(root)
}

// restoreBlock only preserves the copy if NATS has since written to the block or reused its sequences.
func (j *Journal) restoreBlock(stream *integrity.StreamInspection, messages []filestore.Message,
	preserved *filestore.Block,
) error {
	if err := j.Preserve(preserved.Path); err != nil || stream == nil {
		return err
	}
	scan, err := preserved.Scan(filestore.ScanOptions{})
	if err != nil {
		return err
	}
	original, err := os.ReadFile(preserved.Path)
	if err != nil {
		return err
	}
	path := stream.NewBlock(preserved.Index).Path
	current, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	hasReusedSequences := slices.ContainsFunc(messages, func(message filestore.Message) bool {
		return message.Block.Index > preserved.Index && message.Sequence <= scan.LastSequence
	})
	if hasReusedSequences || !bytes.HasPrefix(original, current) {
		return nil
	}
	return integrity.ReplaceFile(path, original, true)
}
