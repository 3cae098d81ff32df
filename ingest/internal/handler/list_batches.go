package handler

import (
	"context"
	"errors"
	"slices"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/store"
)

const (
	defaultBatchPageSize = 20
	maxBatchPageSize     = 1000
	maxSearchBytes       = 600
)

func (h *batchHandler) list(
	ctx context.Context, caller api.Caller, req *api.ListBatchesRequest,
) (*api.List[api.Batch], error) {
	limit, err := resolvePageSize(req.Limit, defaultBatchPageSize, maxBatchPageSize)
	if err != nil {
		return nil, err
	}
	if err := checkListRequest(req); err != nil {
		return nil, err
	}
	if err := h.store.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	order := store.NewestFirst
	cursor := req.After
	if req.Before != "" {
		order = store.OldestFirst
		cursor = req.Before
	}
	labelHashes := store.HashLabels(req.KeyName, req.Metadata)
	search := store.NewSearch(req.Search)
	var page []api.Batch
	hasMore := false
	for entry := range h.store.Catalog.Batches(order, cursor) {
		if !matchesEntry(entry, caller, req) || !entry.LabelHashes.ContainsAll(labelHashes) || !search.MayMatch(entry) {
			continue
		}
		record, err := h.loadRecord(ctx, entry.ID)
		if errors.Is(err, store.ErrNotFound) { // it was deleted during the scan
			continue
		} else if err != nil {
			return nil, err
		}
		if record.Deleted || !matchesLabels(record, req) || !search.Matches(record) {
			continue
		}
		if len(page) == limit {
			hasMore = true
			break
		}
		page = append(page, *h.presenter.toAPIBatch(caller, record))
	}
	if order == store.OldestFirst {
		slices.Reverse(page)
	}
	return api.NewList(page, hasMore, func(b api.Batch) string { return b.ID }), nil
}

// loadRecord reads from NATS only a record that the catalog does not have in full.
func (h *batchHandler) loadRecord(ctx context.Context, id string) (*batch.Record, error) {
	if record := h.store.Catalog.Active(id); record != nil {
		return record, nil
	}
	return h.store.Batches.Get(ctx, id)
}

func checkListRequest(req *api.ListBatchesRequest) error {
	for _, param := range []struct{ name, id string }{
		{name: "after", id: req.After},
		{name: "before", id: req.Before},
		{name: "template_id", id: req.TemplateID},
		{name: "retry_of", id: req.RetryOf},
	} {
		if param.id != "" && !ids.Batch.IsValid(param.id) {
			return api.BadParam(param.name, "%s must be a batch's id; got %.100q.", param.name, param.id)
		}
	}
	if req.After != "" && req.Before != "" {
		return api.BadParam("before", "Give either after or before, not both.")
	}
	if req.Status != "" && !req.Status.IsValid() {
		return api.BadParam("status", "A batch has no status %.40q.", req.Status)
	}
	if len(req.Search) > maxSearchBytes {
		return api.BadParam("search", "search must have at most %d bytes; got %d.", maxSearchBytes, len(req.Search))
	}
	return checkMetadata(req.Metadata)
}

// matchesEntry applies the filters whose values the catalog stores exactly.
func matchesEntry(entry *store.BatchEntry, caller api.Caller, req *api.ListBatchesRequest) bool {
	return !entry.Deleted && caller.CanAccess(entry.Workspace) &&
		matchesFilter(req.Workspace, entry.Workspace) &&
		matchesFilter(req.Status, entry.Status) &&
		matchesFilter(req.Endpoint, entry.Endpoint) &&
		matchesFilter(req.TemplateID, entry.TemplateID) &&
		(entry.IsTemplate || !req.TemplatesOnly) &&
		matchesFilter(req.RetryOf, entry.RetryOf)
}

// matchesLabels applies the filters of which the catalog stores only hashes.
func matchesLabels(record *batch.Record, req *api.ListBatchesRequest) bool {
	for name, expected := range req.Metadata {
		value, found := record.Metadata[name]
		if !found || value != expected {
			return false
		}
	}
	return matchesFilter(req.KeyName, record.Key)
}

// matchesFilter reports whether filter is unset or equal to value.
func matchesFilter[T ~string](filter, value T) bool { return filter == "" || filter == value }
