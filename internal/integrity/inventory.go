package integrity

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/internal/natsserver/filestore"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/store"
)

// Scope selects what an Inventory holds.
type Scope int

const (
	// ScopeNone requires no Inventory.
	ScopeNone Scope = iota
	// ScopeUnended covers the unended batches, with their results and native parts.
	ScopeUnended
	// ScopeAll covers every batch, file and blob.
	ScopeAll
)

// LostBlobTable is the table in the state bucket of the blobs that a repair could
// not restore. Records still refer to them, and a read fails.
const LostBlobTable = "lost-blob"

// Inventory is the readable content of the store, as NATS would recover it.
type Inventory struct {
	*Inspection
	Batches map[string]*batch.Record
	Files   map[string]*batch.File
	Blobs   map[string]*StoredBlob
	// Results holds the result groups by batch id, and Parts the native parts.
	Results map[string]*StoredResults
	Parts   map[string][]*native.Part
	// UnnamedChunks are the segments of format 1 that no metadata refers to.
	UnnamedChunks []filestore.Message

	scope          Scope
	batchIDs       map[string]bool // of the batch records; below ScopeAll, only of those with results
	lostBlobIDs    map[string]bool
	uploadBlobIDs  map[string]bool
	oldRecordCount int // of the records up to the manifest's RecordRevision
	blobMessages   map[string][]filestore.Message
}

// StoredResults describes the result groups of one batch.
type StoredResults struct {
	Rows bitset.BitSet
	// LargeResults holds the blobs of the results that are too long for a group.
	LargeResults []LargeResult
	// SampleLine is one of the other results' lines, or nil.
	SampleLine []byte

	references []reference
}

// reference is a duplicate row, which has a result if its original row has one.
type reference struct{ row, originalRow int32 }

// LargeResult is a result whose line is in a blob.
type LargeResult struct {
	Row           int
	GroupSequence uint64
	Ref           batch.BlobRef
}

// ListMessages returns the live messages of a stream, oldest first.
func (i *Inspection) ListMessages(ctx context.Context, name string) ([]filestore.Message, error) {
	stream := i.Streams[name]
	if stream == nil {
		return nil, nil
	}
	scans, err := scanBlocks(ctx, stream.Blocks, func(int64) filestore.ScanOptions {
		return filestore.ScanOptions{ListMessages: true, SkipLargePayloads: stream.isIntact()}
	})
	if err != nil {
		return nil, err
	}
	var messages []filestore.Message
	isRemoved := map[uint64]bool{}
	for _, scan := range scans {
		messages = append(messages, scan.Messages...)
		for _, sequence := range scan.Tombstones {
			isRemoved[sequence] = true
		}
	}
	if strings.HasPrefix(name, "KV_") { // a replaced revision has no tombstone
		latest := make(map[string]uint64, len(messages))
		for _, message := range messages {
			latest[message.Subject] = message.Sequence
		}
		messages = slices.DeleteFunc(messages, func(m filestore.Message) bool { return latest[m.Subject] != m.Sequence })
	}
	return slices.DeleteFunc(messages, func(m filestore.Message) bool { return isRemoved[m.Sequence] }), nil
}

// readBucket visits the keys of a KV bucket that have a value.
func (i *Inspection) readBucket(
	ctx context.Context,
	name string,
	visit func(table, id string, entry natsutil.Entry) error,
) error {
	messages, err := i.ListMessages(ctx, name)
	if err != nil {
		return err
	}
	return filestore.ReadEach(messages, func(message filestore.Message, value []byte) error {
		if len(value) == 0 {
			return nil
		}
		key := strings.TrimPrefix(message.Subject, formatKeyPrefix(name))
		table, id, _ := strings.Cut(key, ".")
		if err := visit(table, id, natsutil.Entry{Key: key, Value: value, Revision: message.Sequence}); err != nil {
			return fmt.Errorf("decode %s: %w", key, err)
		}
		return nil
	})
}

func formatKeyPrefix(streamName string) string {
	return "$KV." + strings.TrimPrefix(streamName, "KV_") + "."
}

// LoadInventory reads the records within scope.
func (i *Inspection) LoadInventory(ctx context.Context, scope Scope) (*Inventory, error) {
	v := &Inventory{
		Inspection: i, Batches: map[string]*batch.Record{}, Files: map[string]*batch.File{},
		Blobs: map[string]*StoredBlob{}, Results: map[string]*StoredResults{}, Parts: map[string][]*native.Part{},
		scope: scope, batchIDs: map[string]bool{}, lostBlobIDs: map[string]bool{}, uploadBlobIDs: map[string]bool{},
		blobMessages: map[string][]filestore.Message{},
	}
	resultGroups, err := i.ListMessages(ctx, bus.ResultsStreamName)
	if err != nil {
		return nil, err
	}
	if scope == ScopeAll {
		err = i.readBucket(ctx, bus.RecordsStreamName, v.addRecord)
	} else {
		err = v.loadUnendedBatches(ctx, resultGroups)
	}
	if err != nil {
		return nil, err
	}
	if err := i.readBucket(ctx, bus.StateStreamName, v.addState); err != nil {
		return nil, err
	}
	if err := v.loadResults(resultGroups); err != nil || scope != ScopeAll {
		return v, err
	}
	if err := i.readBucket(ctx, bus.RecentStreamName, v.addUpload); err != nil {
		return nil, err
	}
	return v, v.loadBlobs(ctx)
}

func (v *Inventory) addRecord(table, id string, entry natsutil.Entry) error {
	if entry.Revision <= v.Manifest.RecordRevision {
		v.oldRecordCount++
	}
	if table == store.BatchTable {
		v.batchIDs[id] = true
		v.Batches[id] = &batch.Record{Revision: entry.Revision}
		return json.Unmarshal(entry.Value, v.Batches[id])
	}
	if table != store.FileTable {
		return nil
	}
	v.Files[id] = &batch.File{}
	return json.Unmarshal(entry.Value, v.Files[id])
}

func (v *Inventory) addState(table, id string, entry natsutil.Entry) error {
	switch table {
	case LostBlobTable:
		v.lostBlobIDs[id] = true
	case "part":
		part := &native.Part{}
		if err := json.Unmarshal(entry.Value, part); err != nil {
			return err
		}
		v.Parts[part.Batch] = append(v.Parts[part.Batch], part)
	}
	return nil
}

func (v *Inventory) addUpload(table, _ string, entry natsutil.Entry) error {
	if table != "upload" {
		return nil
	}
	var upload batch.Upload
	err := json.Unmarshal(entry.Value, &upload)
	for _, part := range upload.Parts {
		v.uploadBlobIDs[part.ID] = true
	}
	return err
}

// loadResults skips the groups of ended batches, which are about to be purged.
func (v *Inventory) loadResults(messages []filestore.Message) error {
	messages = slices.DeleteFunc(messages, func(message filestore.Message) bool {
		id := bus.ParseBatchID(message.Subject)
		return v.batchIDs[id] && (v.Batches[id] == nil || v.Batches[id].Status.HasEnded())
	})
	var group result.Group
	err := filestore.ReadEach(messages, func(message filestore.Message, data []byte) error {
		id := bus.ParseBatchID(message.Subject)
		if v.Results[id] == nil {
			v.Results[id] = &StoredResults{}
		}
		stored := v.Results[id]
		return group.Each(data, func(r *result.Result, _ []byte) error {
			if _, isCharge := r.AsCharge(); isCharge {
				return nil
			}
			if r.OriginalRow > 0 {
				stored.references = append(stored.references, reference{row: int32(r.Row), originalRow: int32(r.OriginalRow)})
				return nil
			}
			if r.Large.ID != "" {
				large := LargeResult{Row: r.Row, GroupSequence: message.Sequence, Ref: r.Large}
				stored.LargeResults = append(stored.LargeResults, large)
			} else if stored.SampleLine == nil {
				stored.SampleLine = slices.Clone(r.Line)
			}
			stored.Rows.Set(uint(r.Row))
			return nil
		})
	})
	for _, stored := range v.Results {
		for _, duplicate := range stored.references {
			if stored.Rows.Test(uint(duplicate.originalRow)) {
				stored.Rows.Set(uint(duplicate.row))
			}
		}
	}
	return err
}
