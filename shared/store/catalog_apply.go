package store

import (
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/natsutil"
)

func (c *Catalog) applyEntry(entry natsutil.Entry) {
	apply, err := c.decodeEntry(entry)
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry.Revision > c.revision+1 {
		c.gapCount++
	}
	c.revision = entry.Revision
	if err != nil {
		c.bus.Log.Error("skipping an undecodable record", "error", err)
		return
	}
	apply()
}

// decodeEntry needs no lock. The function that it returns needs c.mu.
func (c *Catalog) decodeEntry(entry natsutil.Entry) (apply func(), err error) {
	table, id, _ := strings.Cut(entry.Key, ".")
	isRemoved := len(entry.Value) == 0
	switch {
	case table == BatchTable && isRemoved:
		return func() { c.removeBatch(id) }, nil
	case table == BatchTable:
		record, err := decodeRecord[batch.Record](entry.Key, entry.Value)
		return func() {
			record.Revision = entry.Revision
			c.applyBatch(record)
		}, err
	case table == FileTable && isRemoved:
		return func() { c.countFile(c.files.remove(id), -1) }, nil
	case table == FileTable:
		file, err := decodeRecord[batch.File](entry.Key, entry.Value)
		return func() { c.applyFile(file) }, err
	default:
		stored, err := decodeRecord[archive](entry.Key, entry.Value)
		return func() { c.applyArchive(id, stored) }, err
	}
}

func (c *Catalog) applyBatch(r *batch.Record) {
	entry := newBatchEntry(r)
	delete(c.obsoleteIDs, r.ID)
	c.countBatch(c.batches.put(c.batches.pack(entry)), -1)
	c.countBatch(entry, 1)
	c.publishRecord(r)
}

// publishRecord updates the active batches, and notifies the subscribers.
func (c *Catalog) publishRecord(r *batch.Record) {
	c.countResults(c.active[r.ID], -1)
	if r.Status.HasEnded() {
		delete(c.active, r.ID)
	} else {
		c.active[r.ID] = r
		c.countResults(r, 1)
	}
	for subscriber := range c.subscribers {
		subscriber.enqueue(r)
	}
}

// removeBatch removes a batch whose tombstone was archived. If the catalog has missed its end, the subscribers get
// a tombstone without an end time.
func (c *Catalog) removeBatch(id string) {
	delete(c.obsoleteIDs, id)
	c.countBatch(c.batches.remove(id), -1)
	if r := c.active[id]; r != nil {
		c.publishRecord(&batch.Record{
			ID: id, Workspace: r.Workspace, Status: batch.Cancelled, Deleted: true, Revision: c.revision,
		})
	}
}

func (c *Catalog) applyFile(file *batch.File) {
	c.countFile(c.files.put(c.files.pack(file)), -1)
	c.countFile(file, 1)
}

// countBatch adds entry, which may be nil, to what is derived from the batches if sign is 1, or removes it if -1.
func (c *Catalog) countBatch(entry *BatchEntry, sign int) {
	if entry == nil {
		return
	}
	c.addBlobRefs(entry.Workspace, entry.LinesID, entry.LinesBytes, sign)
	if !entry.Status.HasEnded() && entry.Status != batch.Scheduled {
		c.addUsage(entry.Workspace, 0, sign)
	}
	c.addSpend(entry.Workspace, entry.Spend, sign)
	if sign < 0 {
		delete(c.tombstoneIDs, entry.ID)
	} else if entry.Deleted {
		c.tombstoneIDs[entry.ID] = true
	}
}

// countFile is like countBatch.
func (c *Catalog) countFile(file *batch.File, sign int) {
	if file == nil {
		return
	}
	c.addBlobRefs(file.Workspace, file.Content.ID, file.Content.Bytes, sign)
	if sign < 0 {
		delete(c.fileExpiries, file.ID)
	} else if !file.ExpiresAt.IsZero() {
		c.fileExpiries[file.ID] = file.ExpiresAt.UnixMilli()
	}
}

// addBlobRefs counts the byteCount bytes of the blob id in the usage of workspace for as long as it has a reference.
func (c *Catalog) addBlobRefs(workspace, id string, byteCount int64, sign int) {
	hash := xxh3.HashString(id)
	previousCount := c.blobRefCounts[hash]
	count := previousCount + sign
	if previousCount == 0 || count == 0 {
		c.addUsage(workspace, int64(sign)*byteCount, 0)
	}
	if count == 0 {
		delete(c.blobRefCounts, hash)
	} else {
		c.blobRefCounts[hash] = count
	}
}
