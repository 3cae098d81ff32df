package integrity

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/internal/natsserver/filestore"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/store"
)

// loadUnendedBatches runs at most starts after a crash, so its memory must not grow with the ended batches.
func (v *Inventory) loadUnendedBatches(ctx context.Context, resultGroups []filestore.Message) error {
	stream := v.Streams[bus.RecordsStreamName]
	if stream == nil {
		return nil
	}
	for _, message := range resultGroups {
		v.batchIDs[bus.ParseBatchID(message.Subject)] = false
	}
	prefix := []byte(formatKeyPrefix(bus.RecordsStreamName) + store.BatchTable + ".")
	unended := map[string]natsutil.Entry{}
	visit := func(sequence uint64, subject, value []byte) {
		id, isBatch := bytes.CutPrefix(subject, prefix)
		if !isBatch {
			return
		}
		if _, hasResults := v.batchIDs[string(id)]; hasResults {
			v.batchIDs[string(id)] = len(value) > 0
		}
		if len(value) == 0 || batch.Status(gjson.GetBytes(value, "status").Str).HasEnded() {
			delete(unended, string(id))
		} else {
			unended[string(id)] = natsutil.Entry{Value: bytes.Clone(value), Revision: sequence}
		}
	}
	for _, block := range stream.Blocks {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if _, err := block.Scan(filestore.ScanOptions{Visit: visit}); err != nil {
			return err
		}
	}
	for id, entry := range unended {
		v.Batches[id] = &batch.Record{Revision: entry.Revision}
		if err := json.Unmarshal(entry.Value, v.Batches[id]); err != nil {
			return fmt.Errorf("decode the record of %s: %w", id, err)
		}
	}
	return nil
}
