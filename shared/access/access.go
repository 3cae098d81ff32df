// Package access reads the records that a caller is authorized to see.
package access

import (
	"context"
	"errors"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/store"
)

// ReadBatch reads a batch that caller may access. Any other id is not found.
func ReadBatch(ctx context.Context, records *store.Store, caller api.Caller, id string) (*batch.Record, error) {
	if !ids.Batch.IsValid(id) {
		return nil, api.NotFound("batch", id)
	}
	record, err := records.Batches.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && (record.Deleted || !caller.CanAccess(record.Workspace)) {
		return nil, api.NotFound("batch", id)
	}
	return record, err
}

// ReadFile reads a file of caller's own workspace.
func ReadFile(ctx context.Context, records *store.Store, caller api.Caller, id string) (*batch.File, error) {
	if err := caller.CheckMember(); err != nil {
		return nil, err
	}
	if !ids.File.IsValid(id) {
		return nil, api.NotFound("file", id)
	}
	file, err := records.Files.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && file.Workspace != caller.Workspace {
		return nil, api.NotFound("file", id)
	}
	return file, err
}
