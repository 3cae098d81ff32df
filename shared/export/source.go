package export

import (
	"context"

	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/store"
)

// Source opens batches for reading.
type Source struct {
	store   *store.Store
	rpc     *rpc.Client
	scratch spool.Options
}

// NewSource returns a Source that reads the files of ended batches from records,
// and asks the notifier through client for the results of running ones.
func NewSource(records *store.Store, client *rpc.Client, scratch spool.Options) *Source {
	return &Source{store: records, rpc: client, scratch: scratch}
}

// Open returns the batch with that id, which must belong to the workspace of caller.
func (s *Source) Open(ctx context.Context, caller api.Caller, id string) (*Batch, error) {
	if err := caller.CheckMember(); err != nil {
		return nil, err
	}
	record, err := access.ReadBatch(ctx, s.store, caller, id)
	if err != nil {
		return nil, err
	}
	return &Batch{Record: record, source: s, caller: caller}, nil
}

// Batch is a batch whose results the caller is authorized to read.
type Batch struct {
	Record *batch.Record // a snapshot taken by Open

	source *Source
	caller api.Caller
}

// Inputs returns a reader of the batch's input rows.
func (b *Batch) Inputs(ctx context.Context) *blob.RowReader {
	return b.source.store.Blobs.OpenRows(ctx, b.Record.Lines)
}
