package integrity

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/internal/migration"
	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/internal/natsserver/filestore"
)

// verifiedBlobBytes is how much of the newest blob data a Quick inspection verifies whole.
const verifiedBlobBytes = 64 << 20

// StreamInspection is the state of one stream's files.
type StreamInspection struct {
	*filestore.Stream
	// Metadata is the stream's configuration as JSON, or nil if it is unreadable.
	Metadata []byte
	// Scans has an element for each of Blocks.
	Scans []*filestore.BlockScan
	// LastSequence is the highest in the files, and ExpectedSequence the highest acknowledged.
	LastSequence, ExpectedSequence uint64
	// IncompleteTail is an unacknowledged write at the end of the last block, or nil.
	IncompleteTail *filestore.Range
	// UnexplainedBlocks are missing, or shorter than in the manifest.
	UnexplainedBlocks []uint32
	// IsTruncated is true if blocks or parts of blocks are certainly lost.
	IsTruncated bool

	isIndexCurrent bool
}

func (i *Inspection) scanStream(ctx context.Context, name string) (*StreamInspection, error) {
	files, err := filestore.OpenStream(natsserver.StreamsDirectory(i.Directory), name)
	if err != nil {
		return nil, err
	}
	files.HasClientHeaders = strings.HasPrefix(name, accounts.SubmitStream(""))
	stream := &StreamInspection{Stream: files}
	if expected, isInManifest := i.Manifest.Streams[name]; isInManifest {
		stream.UnexplainedBlocks = listUnexplainedBlocks(files, expected)
	}
	stream.Metadata, err = files.ReadMetadata()
	if err != nil {
		return nil, err
	}
	acknowledged, err := readAcknowledgedSequence(i.Directory, name)
	if err != nil {
		return nil, err
	}
	stream.ExpectedSequence = max(acknowledged, i.Manifest.Streams[name].LastSequence)
	indexedSequence, isIndexCurrent, err := files.ReadIndex()
	if err != nil {
		return nil, err
	}
	stream.isIndexCurrent = isIndexCurrent
	// NATS verifies every checksum when it rebuilds the index, and truncates on a mismatch.
	// A migration deletes the Object Store, so none of its payloads can be verified later.
	canSkip := i.depth == Quick && isBlobStream(name) && name != migration.ObjectStreamName && isIndexCurrent &&
		i.Manifest.exists() && len(stream.UnexplainedBlocks) == 0 && !i.Manifest.Streams[name].IsShort
	stream.Scans, err = scanBlocks(ctx, files.Blocks, func(newerBytes int64) filestore.ScanOptions {
		return filestore.ScanOptions{SkipLargePayloads: canSkip && newerBytes >= verifiedBlobBytes}
	})
	if err != nil {
		return nil, err
	}
	if isIndexCurrent {
		stream.LastSequence = indexedSequence
	} else if !i.Manifest.exists() {
		stream.ExpectedSequence = max(stream.ExpectedSequence, indexedSequence)
	}
	for _, scan := range stream.Scans {
		stream.LastSequence = max(stream.LastSequence, scan.LastSequence)
	}
	return stream, nil
}

// isIntact reports whether the scans found no invalid range.
func (s *StreamInspection) isIntact() bool {
	return !slices.ContainsFunc(s.Scans, func(scan *filestore.BlockScan) bool { return len(scan.Invalid) > 0 })
}

// scanBlocks scans in parallel. getOptions receives the total size of the blocks after each block.
func scanBlocks(ctx context.Context, blocks []*filestore.Block, getOptions func(newerBytes int64) filestore.ScanOptions,
) ([]*filestore.BlockScan, error) {
	const maxConcurrency = 8 // each scan holds a block of up to 8 MiB
	scans := make([]*filestore.BlockScan, len(blocks))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxConcurrency))
	var newerBytes int64
	for index, block := range slices.Backward(blocks) {
		options := getOptions(newerBytes)
		newerBytes += block.Size
		group.Go(func() (err error) {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			scans[index], err = block.Scan(options)
			return err
		})
	}
	return scans, group.Wait()
}

func getBlockSizes(stream *filestore.Stream) map[uint32]int64 {
	sizes := make(map[uint32]int64, len(stream.Blocks))
	for _, block := range stream.Blocks {
		sizes[block.Index] = block.Size
	}
	return sizes
}

func listUnexplainedBlocks(stream *filestore.Stream, expected StreamState) []uint32 {
	sizes := getBlockSizes(stream)
	var unexplained []uint32
	lastExpectedIndex := uint32(1)
	for index, expectedSize := range expected.BlockSizes {
		lastExpectedIndex = max(lastExpectedIndex, index)
		if sizes[index] < expectedSize {
			unexplained = append(unexplained, index)
		}
	}
	// Block indexes are consecutive, so these blocks were filled after the manifest was written.
	if len(stream.Blocks) > 0 {
		for index := lastExpectedIndex; index < stream.Blocks[len(stream.Blocks)-1].Index; index++ {
			if sizes[index] == 0 {
				unexplained = append(unexplained, index)
			}
		}
	}
	slices.Sort(unexplained)
	return slices.Compact(unexplained)
}

// checkStream adds the stream's findings.
func (i *Inspection) checkStream(stream *StreamInspection, isCleanStop bool) {
	expected, isInManifest := i.Manifest.Streams[stream.Name]
	// A kill while NATS creates a stream leaves a directory without metadata or records.
	if stream.Metadata == nil && (isInManifest || stream.LastSequence > 0 || stream.ExpectedSequence > 0) {
		path, _ := stream.MetadataPaths()
		i.Findings.Add(Damaged, i.RelativePath(path), "the stream's metadata is missing or does not match its checksum")
	}
	// NATS removes the expired blocks at its start before it stores their last sequence.
	maxAge := time.Duration(gjson.GetBytes(stream.Metadata, "max_age").Int())
	isExpired := maxAge > 0 && !expected.LastTime.IsZero() && time.Since(expected.LastTime) > maxAge &&
		stream.ExpectedSequence == expected.LastSequence
	if stream.LastSequence < stream.ExpectedSequence && !isExpired {
		stream.IsTruncated = true
		i.Findings.Add(Damaged, i.RelativePath(stream.Directory),
			"the stream ends at sequence %d, but sequence %d was acknowledged", stream.LastSequence, stream.ExpectedSequence)
	}
	if isCleanStop {
		sizes := getBlockSizes(stream.Stream)
		for _, index := range stream.UnexplainedBlocks {
			if sizes[index] >= expected.BlockSizes[index] {
				continue
			}
			stream.IsTruncated = true
			i.Findings.Add(Damaged, i.RelativePath(stream.NewBlock(index).Path), "%d of the block's %d bytes are missing",
				expected.BlockSizes[index]-sizes[index], expected.BlockSizes[index])
		}
	}
	for index, scan := range stream.Scans {
		invalidRanges := scan.Invalid
		isLastBlock := index == len(stream.Scans)-1
		if scan.HasIncompleteTail && isLastBlock && !isCleanStop && !stream.IsTruncated {
			stream.IncompleteTail = &invalidRanges[len(invalidRanges)-1]
			invalidRanges = invalidRanges[:len(invalidRanges)-1]
		}
		for _, invalid := range invalidRanges {
			i.Findings.Add(Damaged, i.RelativePath(scan.Block.Path),
				"%d bytes at offset %d are not a valid record", invalid.Size, invalid.Offset)
		}
	}
}
