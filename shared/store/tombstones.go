package store

import (
	"context"
	"errors"

	"github.com/barge/barge/shared/natsutil"
)

// maxArchiveBytes keeps an archive within one message. Tombstones that do not fit stay, which takes thousands of
// models, or of retained batches between them, in one day.
const maxArchiveBytes = 900 << 10

// RemoveTombstones moves the spend of the deleted batches in tombstones to archives, and then removes their records
// and any others that an archive makes obsolete. Crashes and concurrent calls count no spend twice.
func (s *Store) RemoveTombstones(ctx context.Context, tombstones []*BatchEntry) error {
	byArchiveID := map[string][]*BatchEntry{}
	for _, entry := range tombstones {
		id := getArchiveID(entry)
		byArchiveID[id] = append(byArchiveID[id], entry)
	}
	for id, entries := range byArchiveID {
		if err := s.addToArchive(ctx, id, entries); err != nil {
			return err
		}
	}
	if err := s.Catalog.Sync(ctx); err != nil {
		return err
	}
	for _, id := range s.Catalog.listObsoleteIDs() {
		if err := s.Batches.Delete(ctx, id); err != nil {
			return err
		}
		defer s.bus.RequestErasure()
	}
	return nil
}

func (s *Store) addToArchive(ctx context.Context, id string, tombstones []*BatchEntry) error {
	err := s.archives.Create(ctx, id, &archive{Workspace: tombstones[0].Workspace})
	if err != nil && !errors.Is(err, ErrExists) {
		return err
	}
	_, err = s.archives.Update(ctx, id, func(stored *archive) error {
		// The catalog then lacks every tombstone that this revision of the archive has.
		if err := s.Catalog.Sync(ctx); err != nil {
			return err
		}
		updated := s.Catalog.extendArchive(*stored, tombstones)
		data, err := natsutil.Encode(updated)
		if len(data) <= maxArchiveBytes {
			*stored = updated
		}
		return err
	})
	return err
}

// extendArchive returns a with those of tombstones that the catalog still has.
func (c *Catalog) extendArchive(a archive, tombstones []*BatchEntry) archive {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var added []*BatchEntry
	isAdded := map[string]bool{}
	for _, entry := range tombstones {
		if c.tombstoneIDs[entry.ID] {
			added = append(added, c.batches.get(entry.ID))
			isAdded[entry.ID] = true
		}
	}
	if added == nil {
		return a
	}
	a.add(added, func(firstID, lastID string) (retainedIDs []string) {
		for _, entry := range c.listBatchesBetween(a.Workspace, firstID, lastID) {
			if !isAdded[entry.ID] {
				retainedIDs = append(retainedIDs, entry.ID)
			}
		}
		return retainedIDs
	})
	return a
}
