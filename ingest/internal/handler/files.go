package handler

import (
	"context"

	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/store"
)

const maxFilePageSize = 10_000

// fileHandler implements the operations on files.
type fileHandler struct {
	spoolOptions spool.Options
	buffers      *buffer.Pool
	config       *config.Live
	store        *store.Store
	creator      *admission.Creator
	deduplicator *deduplicator
}

func (h *fileHandler) get(ctx context.Context, caller api.Caller, req *api.ByID) (*api.File, error) {
	file, err := access.ReadFile(ctx, h.store, caller, req.ID)
	if err != nil {
		return nil, err
	}
	return api.NewFile(file), nil
}

func (h *fileHandler) delete(ctx context.Context, caller api.Caller, req *api.ByID) (*api.Deleted, error) {
	if _, err := access.ReadFile(ctx, h.store, caller, req.ID); err != nil {
		return nil, err
	}
	return &api.Deleted{ID: req.ID, Object: "file", Deleted: true}, h.store.DeleteFile(ctx, req.ID)
}

func (h *fileHandler) list(
	ctx context.Context, caller api.Caller, req *api.ListFilesRequest,
) (*api.List[api.File], error) {
	if err := caller.CheckMember(); err != nil {
		return nil, err
	}
	limit, err := resolvePageSize(req.Limit, maxFilePageSize, maxFilePageSize)
	switch {
	case err != nil:
		return nil, err
	case req.Order != "" && req.Order != "asc" && req.Order != "desc":
		return nil, api.BadParam("order", "order must be asc or desc; got %.40q.", req.Order)
	case req.After != "" && !ids.File.IsValid(req.After):
		return nil, api.BadParam("after", "after must be a file's id; got %.100q.", req.After)
	}
	catalog := h.store.Catalog
	if err := catalog.Sync(ctx); err != nil {
		return nil, err
	}
	order := store.NewestFirst
	if req.Order == "asc" {
		order = store.OldestFirst
	}
	var page []api.File
	hasMore := false
	for file := range catalog.Files(order, req.After) {
		if file.Workspace != caller.Workspace || !matchesFilter(req.Purpose, file.Purpose) || catalog.IsOrphaned(file) {
			continue
		}
		if len(page) == limit {
			hasMore = true
			break
		}
		page = append(page, *api.NewFile(file))
	}
	return api.NewList(page, hasMore, func(f api.File) string { return f.ID }), nil
}
