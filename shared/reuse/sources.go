package reuse

import (
	"slices"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/store"
)

// maxPreviousRuns limits the search for a template's last completed run.
const maxPreviousRuns = 5

// ListSources returns the batches of record's workspace whose results it reuses: those that record.Reuse selects, and
// their retries. They may be deleted or unended. Each was created before record, so no two wait for each other.
func ListSources(catalog *store.Catalog, record *batch.Record) []*store.BatchEntry {
	selectedIDs := slices.Concat(record.Reuse.BatchIDs, listPreviousRuns(catalog, record))
	slices.Sort(selectedIDs)
	var sources []*store.BatchEntry
	isSource := map[string]bool{}
	addSource := func(entry *store.BatchEntry) {
		if entry != nil && entry.Workspace == record.Workspace && !isSource[entry.ID] {
			isSource[entry.ID] = true
			sources = append(sources, entry)
		}
	}
	for _, id := range selectedIDs {
		addSource(catalog.Batch(id))
	}
	if sources == nil {
		return nil
	}
	for entry := range catalog.Batches(store.OldestFirst, sources[0].ID) {
		if entry.ID >= record.ID {
			break
		}
		if isSource[entry.RetryOf] {
			addSource(entry)
		}
	}
	return sources
}

// listPreviousRuns returns the earlier runs of record's template, back to the last one that has completed. A run that
// was cancelled may lack results that the one before it has.
func listPreviousRuns(catalog *store.Catalog, record *batch.Record) (ids []string) {
	if !record.Reuse.PreviousRun {
		return nil
	}
	for entry := range catalog.Batches(store.NewestFirst, record.ID) {
		if entry.TemplateID != record.TemplateID {
			if entry.ID <= record.TemplateID {
				break
			}
			continue
		}
		ids = append(ids, entry.ID)
		if entry.Status == batch.Completed || len(ids) == maxPreviousRuns {
			break
		}
	}
	return ids
}

// FindNeededBatches returns the ids of the batches whose results another has yet to read.
func FindNeededBatches(catalog *store.Catalog) map[string]bool {
	isNeeded := map[string]bool{}
	for _, record := range catalog.AllActive() {
		if record.IsWaitingForInput() {
			isNeeded[record.InputBatchID] = true
		} else if !record.IsPreparing() {
			continue
		}
		for _, source := range ListSources(catalog, record) {
			isNeeded[source.ID] = true
		}
	}
	return isNeeded
}
