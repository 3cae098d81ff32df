package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
)

// archive replaces the tombstones of the batches that one workspace created on one day.
//
// It keeps their ids, as ranges, because the absence of a record proves nothing: a catalog may have missed a delete
// marker, and once that marker has expired, NATS revives the key's earlier revisions when it recovers from a crash.
type archive struct {
	Workspace string        `json:"workspace"`
	Spend     []batch.Spend `json:"spend,omitzero"`
	Ranges    []idRange     `json:"ranges"`
}

// idRange makes obsolete each write up to Revision of a batch from FirstID to LastID. A later write is valid, since
// a batch can be stored long after its id was reserved.
type idRange struct {
	FirstID  string `json:"first"`
	LastID   string `json:"last"`
	Revision uint64 `json:"revision"`
}

// getArchiveID returns the id of the archive for entry. It starts with the day of entry's id.
func getArchiveID(entry *BatchEntry) string {
	createdAt, _ := ids.Batch.Time(entry.ID)
	return fmt.Sprintf("%s.%x", createdAt.UTC().Format(time.DateOnly), xxh3.HashString128(entry.Workspace).Bytes())
}

// add moves tombstones into a. listRetainedIDs returns the sorted ids, from firstID to lastID, of the workspace's
// other batches. Only those separate ranges, so a has at most one range more than there are such batches.
func (a *archive) add(tombstones []*BatchEntry, listRetainedIDs func(firstID, lastID string) []string) {
	sums := spendSums{}
	sums.add(a.Spend, 1)
	ranges := slices.Clone(a.Ranges)
	lastID := ""
	for _, entry := range tombstones {
		sums.add(entry.Spend, 1)
		ranges = append(ranges, idRange{FirstID: entry.ID, LastID: entry.ID, Revision: entry.Revision})
	}
	for _, r := range ranges {
		lastID = max(lastID, r.LastID)
	}
	slices.SortFunc(ranges, func(a, b idRange) int { return cmp.Compare(a.FirstID, b.FirstID) })
	retainedIDs := listRetainedIDs(ranges[0].FirstID, lastID)
	a.Spend = sums.listSorted()
	a.Ranges = ranges[:1]
	for _, next := range ranges[1:] {
		last := &a.Ranges[len(a.Ranges)-1]
		merged := idRange{
			FirstID: last.FirstID, LastID: max(last.LastID, next.LastID), Revision: max(last.Revision, next.Revision),
		}
		index, _ := slices.BinarySearch(retainedIDs, merged.FirstID)
		if index < len(retainedIDs) && retainedIDs[index] <= merged.LastID {
			a.Ranges = append(a.Ranges, next)
		} else {
			*last = merged
		}
	}
}

// applyArchive removes the batches that a makes obsolete, and counts a's spend in place of theirs.
func (c *Catalog) applyArchive(id string, a *archive) {
	c.addSpend(a.Workspace, c.archives[id].Spend, -1)
	c.addSpend(a.Workspace, a.Spend, 1)
	c.archives[id] = archive{Workspace: a.Workspace, Spend: a.Spend}
	for _, r := range a.Ranges {
		for _, entry := range c.listBatchesBetween(a.Workspace, r.FirstID, r.LastID) {
			if entry.Revision <= r.Revision {
				c.removeBatch(entry.ID)
				c.obsoleteIDs[entry.ID] = true
			}
		}
	}
}

// listBatchesBetween includes firstID and lastID. The caller must hold c.mu.
func (c *Catalog) listBatchesBetween(workspace, firstID, lastID string) (entries []*BatchEntry) {
	for id, packed := range c.batches.entries.Ascend(firstID) {
		if id > lastID {
			break
		}
		if entry := c.batches.unpack(packed); entry.Workspace == workspace {
			entries = append(entries, entry)
		}
	}
	return entries
}

// ListTombstones returns the deleted batches that are not archived.
func (c *Catalog) ListTombstones() (entries []*BatchEntry) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for id := range c.tombstoneIDs {
		entries = append(entries, c.batches.get(id))
	}
	return entries
}

func (c *Catalog) listObsoleteIDs() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.obsoleteIDs))
}
