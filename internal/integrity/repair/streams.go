package repair

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/internal/migration"
	"github.com/barge/barge/internal/natsserver/filestore"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/keystore"
	"github.com/barge/barge/shared/store"
)

// repairStreams makes the streams' files valid, without NATS, and records in
// the journal which streams have lost messages.
func (j *Journal) repairStreams(ctx context.Context) error {
	before, err := integrity.Inspect(ctx, j.directory, integrity.Full)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(before.Streams))
	for _, name := range names {
		if err := j.salvageBlocks(ctx, before, before.Streams[name]); err != nil {
			return err
		}
	}
	after, err := integrity.Inspect(ctx, j.directory, integrity.Full)
	if err != nil {
		return err
	}
	inventory, err := after.LoadInventory(ctx, integrity.ScopeAll)
	if err != nil {
		return err
	}
	findings, err := inventory.Audit()
	if err != nil {
		return err
	}
	hasFailedAudit := len(findings.Filter(integrity.Damaged)) > 0
	for _, name := range names {
		stream := after.Streams[name]
		if stream.IsTruncated || hasFailedAudit {
			if err := j.reportMissingBlocks(ctx, after, stream, before.Streams[name].UnexplainedBlocks); err != nil {
				return err
			}
		}
		// NATS lost messages while it ran, so the manifest has no position for them.
		if hasFailedAudit && (after.Manifest.NeedsAudit || after.Manifest.Streams[name].IsShort) {
			if err := j.addLoss(name, unknownSequence); err != nil {
				return err
			}
		}
		if err := j.restoreStreamState(after, stream); err != nil {
			return err
		}
	}
	hasLostRecords, err := inventory.HasLostRecords()
	if err != nil {
		return err
	}
	if hasLostRecords && !j.hasRecordLoss() {
		if err := j.addLoss(bus.RecordsStreamName, unknownSequence); err != nil {
			return err
		}
	}
	return j.resetManifest(after.Manifest)
}

func (j *Journal) salvageBlocks(
	ctx context.Context,
	inspection *integrity.Inspection,
	stream *integrity.StreamInspection,
) error {
	var messages []filestore.Message
	for index, scan := range stream.Scans {
		isIncompleteTail := func(r filestore.Range) bool {
			return index == len(stream.Scans)-1 && stream.IncompleteTail != nil && r == *stream.IncompleteTail
		}
		if len(scan.Invalid) == 0 || isIncompleteTail(scan.Invalid[0]) {
			continue
		}
		salvage, err := scan.Block.Salvage()
		if err != nil {
			return err
		}
		salvage.Lost = slices.DeleteFunc(salvage.Lost, isIncompleteTail)
		if len(salvage.Lost) > 0 && messages == nil {
			messages, err = inspection.ListMessages(ctx, stream.Name)
			if err != nil {
				return err
			}
		}
		name := inspection.RelativePath(scan.Block.Path)
		for _, lost := range salvage.Lost {
			if err := j.addLoss(stream.Name, findNextSequence(messages, scan.Block.Index, lost.Offset)); err != nil {
				return err
			}
			err := j.Report(integrity.Lost, name, "%d bytes at offset %d are unreadable; %s",
				lost.Size, lost.Offset, describeLoss(stream.Name))
			if err != nil {
				return err
			}
		}
		if err := j.replaceBlock(name, stream, scan.Block, salvage); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) replaceBlock(name string, stream *integrity.StreamInspection, block *filestore.Block,
	salvage *filestore.Salvage,
) error {
	err := j.Report(integrity.Recovered, name, "rewrote the block with its intact records, and %d corrected ones",
		salvage.CorrectedCount)
	if err != nil {
		return err
	}
	if err := j.Preserve(block.Path); err != nil {
		return err
	}
	if err := os.RemoveAll(stream.IndexPath()); err != nil {
		return err
	}
	if err := integrity.ReplaceFile(block.Path, salvage.Data, true); err != nil {
		return err
	}
	block.Size = int64(len(salvage.Data))
	return nil
}

// findNextSequence returns the sequence of the first message after a position in the stream.
func findNextSequence(messages []filestore.Message, blockIndex uint32, offset int) uint64 {
	for _, message := range messages {
		if message.Block.Index > blockIndex || message.Block.Index == blockIndex && message.Offset > offset {
			return message.Sequence
		}
	}
	return unknownSequence
}

func describeLoss(stream string) string {
	switch stream {
	case bus.RecordsStreamName:
		return "records of batches, templates or files may be lost, with their spend"
	case bus.ResultsStreamName:
		return "results of running batches may be lost"
	case bus.SegmentsStreamName, migration.ObjectStreamName, bus.SmallStreamName:
		return "content of files may be lost"
	case bus.StateStreamName:
		return "webhook secrets or native submissions may be lost, and events may be repeated"
	case keystore.StreamName:
		return "API keys or their revocations may be lost"
	case bus.RecentStreamName:
		return "idempotency keys, unfinished uploads or pending webhook deliveries may be lost"
	}
	return "events or waiting submits may be lost"
}

func (j *Journal) reportMissingBlocks(ctx context.Context, inspection *integrity.Inspection,
	stream *integrity.StreamInspection, indexes []uint32,
) error {
	if len(indexes) == 0 {
		return nil
	}
	messages, err := inspection.ListMessages(ctx, stream.Name)
	if err != nil {
		return err
	}
	for _, index := range indexes {
		if err := j.addLoss(stream.Name, findNextSequence(messages, index+1, -1)); err != nil {
			return err
		}
		name := inspection.RelativePath(stream.NewBlock(index).Path)
		err := j.Report(integrity.Lost, name, "the block is missing or too short; %s", describeLoss(stream.Name))
		if err != nil {
			return err
		}
	}
	return os.RemoveAll(stream.IndexPath())
}

// restoreStreamState restores the stream's last sequence, since offsets and
// cursors refer to it, and removes unreadable metadata for Barge to create again.
func (j *Journal) restoreStreamState(inspection *integrity.Inspection, stream *integrity.StreamInspection) error {
	name := inspection.RelativePath(stream.Directory)
	if stream.Metadata == nil {
		if err := j.Report(integrity.Recovered, name, "created the stream's metadata again"); err != nil {
			return err
		}
		configurationPath, checksumPath := stream.MetadataPaths()
		for _, path := range []string{configurationPath, checksumPath} {
			if err := j.Preserve(path); err != nil {
				return err
			}
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	if stream.LastSequence >= stream.ExpectedSequence {
		return nil
	}
	if err := j.addLoss(stream.Name, unknownSequence); err != nil {
		return err
	}
	err := j.Report(integrity.Lost, name, "sequences %d to %d are missing; %s",
		stream.LastSequence+1, stream.ExpectedSequence, describeLoss(stream.Name))
	if err != nil {
		return err
	}
	index := uint32(1)
	if len(stream.Blocks) > 0 {
		index += stream.Blocks[len(stream.Blocks)-1].Index
	}
	if err := os.RemoveAll(stream.IndexPath()); err != nil {
		return err
	}
	block := stream.NewBlock(index)
	return integrity.ReplaceFile(block.Path, block.EncodeTombstone(stream.ExpectedSequence, time.Now()), true)
}

// resetManifest accepts the repaired files as the expected state.
func (j *Journal) resetManifest(old *integrity.Manifest) error {
	manifest := integrity.Manifest{
		VerifiedSince: old.VerifiedSince,
		KeyDigest:     old.KeyDigest,
		Workspaces:    old.Workspaces,
	}
	if j.hasRecordLoss() || old.VerifiedSince.IsZero() {
		manifest.VerifiedSince = time.Now().Truncate(time.Millisecond)
	}
	if err := store.RemoveCheckpoint(j.directory); err != nil {
		return err
	}
	if err := manifest.Write(j.directory, true); err != nil {
		return err
	}
	return integrity.RemoveSequenceFiles(j.directory)
}
