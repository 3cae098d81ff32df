package store

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/minio/minlz"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/syncutil"
)

const (
	checkpointFileName     = "barge-catalog"
	checkpointPollInterval = 5 * time.Second
	// A checkpoint is due after minWritesPerCheckpoint writes, or in a large catalog after one
	// write for every entriesPerWrite entries, so that the amortized cost of a write is constant.
	// Fewer writes are saved after maxCheckpointAge.
	minWritesPerCheckpoint = 10_000
	entriesPerWrite        = 8
	maxCheckpointAge       = EmbeddedMarkerTTL / 4
	checkpointChunkLength  = 1024
)

// checkpointLayout lists every saved field, so that a release with other fields discards the file. Change its number
// when the codec changes but the fields do not.
var checkpointLayout = fmt.Sprintf("2 %#v", []any{BatchEntry{}, batch.Spend{}, batch.File{}})

// checkpoint is a snapshot of the catalog in a file, so that a start reads only the later
// writes. The file may be deleted at any time. It is used only with an embedded server: an
// external one can lose writes and reuse their revisions.
type checkpoint struct {
	path   string
	header checkpointHeader
}

// checkpointHeader starts the file. The packed entries of Batches batches and then Files files follow in chunks.
type checkpointHeader struct {
	Layout          string
	StreamCreatedAt time.Time
	Revision        uint64
	SavedAt         time.Time
	Batches, Files  int
	Symbols         []string
	Archives        map[string]archive
	ObsoleteIDs     map[string]bool
}

// RemoveCheckpoint makes the next start read all records.
func RemoveCheckpoint(dataDirectory string) error {
	return os.RemoveAll(filepath.Join(dataDirectory, checkpointFileName))
}

func newCheckpoint(dataDir string, stream *jetstream.StreamInfo) *checkpoint {
	return &checkpoint{
		path:   filepath.Join(dataDir, checkpointFileName),
		header: checkpointHeader{Layout: checkpointLayout, StreamCreatedAt: stream.Created, SavedAt: time.Now()},
	}
}

func (h checkpointHeader) validate(stream *jetstream.StreamInfo) error {
	switch {
	case h.Layout != checkpointLayout:
		return errors.New("checkpoint has the field layout of another release")
	case !h.StreamCreatedAt.Equal(stream.Created) || h.Revision > stream.State.LastSeq:
		return fmt.Errorf(
			"checkpoint does not match BARGE_RECORDS: created at %s, expected %s; revision %d, last sequence %d",
			h.StreamCreatedAt, stream.Created, h.Revision, stream.State.LastSeq)
	}
	return nil
}

// load returns the catalog of the checkpoint, with the later writes applied.
func (cp *checkpoint) load(
	ctx context.Context,
	b *bus.Bus,
	batches Table[batch.Record],
	stream *jetstream.StreamInfo,
) (*Catalog, error) {
	file, err := os.Open(cp.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var header checkpointHeader
	decoder := gob.NewDecoder(minlz.NewReader(file)) // MinLZ's checksums detect corruption
	if err := decoder.Decode(&header); err != nil {
		return nil, err
	}
	if err := header.validate(stream); err != nil {
		return nil, err
	}
	c, err := decodeCatalog(decoder, header, b)
	if err != nil {
		return nil, err
	}
	markerCount, err := c.catchUp(ctx, stream)
	if err != nil {
		return nil, err
	}
	// If a later marker has expired then so have all earlier ones, and the stream has fewer keys than c has seen.
	if stream, err = b.StreamInfo(ctx, b.RecordStream); err != nil { // markers may have expired during catchUp
		return nil, err
	}
	recordCount, _ := c.CountRecords()
	if time.Since(header.SavedAt) > EmbeddedMarkerTTL/2 && uint64(recordCount+markerCount) > stream.State.Msgs {
		return nil, fmt.Errorf("checkpoint was saved at %s, and later delete markers have expired", header.SavedAt)
	}
	for id, record := range c.active {
		if record != unloadedRecord {
			continue
		}
		record, stored, err := batches.getWithEntry(ctx, id)
		if err != nil {
			return nil, err
		}
		record.Revision = stored.Revision()
		c.applyBatch(record)
	}
	cp.header = header
	return c, nil
}

// unloadedRecord stands for the record of an active batch while a checkpoint is loaded.
var unloadedRecord = &batch.Record{}

func decodeCatalog(decoder *gob.Decoder, header checkpointHeader, b *bus.Bus) (*Catalog, error) {
	c := newCatalog(b)
	c.revision = header.Revision
	c.blobRefCounts = make(map[uint64]int, header.Files)
	for _, text := range header.Symbols {
		c.batches.symbols.intern(text)
	}
	for id, stored := range header.Archives {
		c.applyArchive(id, &stored)
	}
	maps.Copy(c.obsoleteIDs, header.ObsoleteIDs)
	for index := 0; index < header.Batches+header.Files; {
		var chunk []string
		if err := decoder.Decode(&chunk); err != nil {
			return nil, err
		}
		for _, packed := range chunk {
			index++
			if index > header.Batches {
				c.countFile(c.files.pushBack(packed), 1)
				continue
			}
			entry := c.batches.pushBack(packed)
			c.countBatch(entry, 1)
			if !entry.Status.HasEnded() {
				c.active[entry.ID] = unloadedRecord
			}
		}
	}
	return c, nil
}

// runSaveLoop saves c whenever a checkpoint is due, until ctx is done.
func (cp *checkpoint) runSaveLoop(ctx context.Context, c *Catalog) {
	for syncutil.Sleep(ctx, checkpointPollInterval) == nil {
		if cp.isDue(c.Revision(), time.Now()) && c.bus.Disk.Check(disk.Input) == nil {
			if err := cp.save(c); err != nil && ctx.Err() == nil {
				c.bus.Log.Warn("cannot save the catalog checkpoint; the next start will be slower", "error", err)
			}
		}
	}
}

func (cp *checkpoint) isDue(revision uint64, now time.Time) bool {
	writeCount := int(revision - cp.header.Revision)
	return writeCount >= max(minWritesPerCheckpoint, (cp.header.Batches+cp.header.Files)/entriesPerWrite) ||
		writeCount > 0 && now.Sub(cp.header.SavedAt) > maxCheckpointAge
}

func (cp *checkpoint) save(c *Catalog) error {
	c.mu.RLock()
	cp.header.Revision = c.revision
	cp.header.SavedAt = time.Now()
	cp.header.Batches = c.batches.entries.Len()
	cp.header.Files = c.files.entries.Len()
	cp.header.Symbols = c.batches.symbols.texts
	cp.header.Archives = maps.Clone(c.archives)
	cp.header.ObsoleteIDs = maps.Clone(c.obsoleteIDs)
	entries := make([]string, 0, cp.header.Batches+cp.header.Files)
	entries = slices.AppendSeq(entries, c.batches.entries.Values())
	entries = slices.AppendSeq(entries, c.files.entries.Values())
	c.mu.RUnlock()

	file, err := os.OpenFile(cp.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(cp.write(file, entries), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), cp.path)
}

func (cp *checkpoint) write(file io.Writer, entries []string) error {
	compressor := minlz.NewWriter(file, minlz.WriterConcurrency(1), minlz.WriterLevel(minlz.LevelFastest))
	encoder := gob.NewEncoder(compressor)
	err := encoder.Encode(cp.header)
	for chunk := range slices.Chunk(entries, checkpointChunkLength) {
		err = cmp.Or(err, encoder.Encode(chunk))
	}
	return errors.Join(err, compressor.Close())
}
