// Package handler implements the operations of package api on files, uploads,
// batches and usage, with one type for each.
package handler

import (
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/budget"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/telemetry"
)

// Dependencies are what the handlers use. All fields are required, except that Telemetry may be zero.
type Dependencies struct {
	Config     *config.Live
	Log        *slog.Logger
	Telemetry  telemetry.Service
	Store      *store.Store
	Creator    *admission.Creator
	Budget     *budget.Ledger
	Membership *membership.Tracker
	Results    *export.Source
	Disk       *disk.Guard
	Buffers    *buffer.Pool
	// IdempotencyBucket stores idempotency keys, which expire with its TTL.
	IdempotencyBucket jetstream.KeyValue
	// ScratchDirectory holds the inline rows of a large request, and the copy of a Parquet file or a workbook.
	ScratchDirectory string
}

// Serve registers every operation on server.
func Serve(server *rpc.Server, deps Dependencies) {
	log := deps.Log
	batches := newBatchHandler(deps)

	files := &fileHandler{
		config: deps.Config, store: deps.Store, creator: deps.Creator,
		deduplicator: batches.deduplicator, spoolOptions: batches.spoolOptions, buffers: deps.Buffers,
	}
	api.CreateFile.Serve(server, log, files.create)
	api.GetFile.Serve(server, log, api.WithoutBody(files.get))
	api.ListFiles.Serve(server, log, api.WithoutBody(files.list))
	api.DeleteFile.Serve(server, log, api.WithoutBody(files.delete))

	api.CreateBatch.Serve(server, log, batches.create)
	api.RetryBatch.Serve(server, log, api.WithoutBody(batches.retry))
	api.RunTemplate.Serve(server, log, api.WithoutBody(batches.runTemplate))
	api.FindBatch.Serve(server, log, api.WithoutBody(batches.findByKey))
	api.GetBatch.Serve(server, log, api.WithoutBody(batches.get))
	api.ListBatches.Serve(server, log, api.WithoutBody(batches.list))
	api.CancelBatch.Serve(server, log, api.WithoutBody(batches.cancel))
	api.PauseBatch.Serve(server, log, api.WithoutBody(batches.pause))
	api.ResumeBatch.Serve(server, log, api.WithoutBody(batches.resume))
	api.ChangeBatch.Serve(server, log, api.WithoutBody(batches.change))
	api.DeleteBatch.Serve(server, log, api.WithoutBody(batches.delete))

	uploads := &uploadHandler{
		config: deps.Config, store: deps.Store, creator: deps.Creator, files: files, batches: batches,
	}
	api.CreateUpload.Serve(server, log, api.WithoutBody(uploads.create))
	api.AddUploadPart.Serve(server, log, uploads.addPart)
	api.CompleteUpload.Serve(server, log, api.WithoutBody(uploads.complete))
	api.CreateBatchFromUpload.Serve(server, log, api.WithoutBody(uploads.createBatch))
	api.CancelUpload.Serve(server, log, api.WithoutBody(uploads.cancel))

	usage := &usageHandler{config: deps.Config, catalog: deps.Store.Catalog, budget: deps.Budget, creator: deps.Creator}
	api.GetUsage.Serve(server, log, api.WithoutBody(usage.get))

	upstreams := &upstreamHandler{config: deps.Config, membership: deps.Membership}
	api.ListUpstreams.Serve(server, log, api.WithoutBody(upstreams.list))
}

func newBatchHandler(deps Dependencies) *batchHandler {
	return &batchHandler{
		config: deps.Config, log: deps.Log, telemetry: deps.Telemetry, store: deps.Store, creator: deps.Creator,
		results: deps.Results, deduplicator: newDeduplicator(deps.IdempotencyBucket, deps.Store.Catalog),
		presenter: &presenter{
			config: deps.Config, membership: deps.Membership, budget: deps.Budget, disk: deps.Disk, creator: deps.Creator,
		},
		buffers: deps.Buffers,
		spoolOptions: spool.Options{
			Directory: deps.ScratchDirectory, MemoryLimit: maxInlineMemoryBytes, Guard: deps.Disk, Use: disk.Input,
		},
	}
}

// resolvePageSize validates a request's limit, which is nil for defaultSize.
func resolvePageSize(limit *int, defaultSize, maxSize int) (int, error) {
	if limit == nil {
		return defaultSize, nil
	}
	if *limit < 1 || *limit > maxSize {
		return 0, api.BadParam("limit", "limit must be from 1 to %d; got %d.", maxSize, *limit)
	}
	return *limit, nil
}
