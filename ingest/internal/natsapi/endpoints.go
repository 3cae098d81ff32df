package natsapi

import (
	"bytes"
	"context"

	"github.com/barge/barge/shared/api"
)

const uploadHeader = "Upload-Id"

// listEndpoints returns the handlers by the part of their subject that follows "barge.v1.".
func (s *server) listEndpoints() map[string]handler {
	return map[string]handler{
		"batches.create":       s.createBatch,
		"batches.get":          s.getBatch,
		"batches.list":         s.newOperationHandler(api.ListBatches),
		"batches.cancel":       s.newOperationHandler(api.CancelBatch),
		"batches.pause":        s.newOperationHandler(api.PauseBatch),
		"batches.resume":       s.newOperationHandler(api.ResumeBatch),
		"batches.change":       s.newOperationHandler(api.ChangeBatch),
		"batches.delete":       s.newOperationHandler(api.DeleteBatch),
		"batches.retry":        s.retryBatch,
		"batches.results":      s.newPageHandler(kindResults),
		"batches.dead-letters": s.newPageHandler(kindDeadLetters),
		"batches.events":       s.listEvents,

		"uploads.create":       s.newOperationHandler(api.CreateUpload),
		"uploads.part":         s.addUploadPart,
		"uploads.complete":     s.newOperationHandler(api.CompleteUpload),
		"uploads.create-batch": s.createBatchFromUpload,
		"uploads.cancel":       s.newOperationHandler(api.CancelUpload),
		"files.delete":         s.newOperationHandler(api.DeleteFile),

		"keys.create": s.newOperationHandler(api.CreateKey),
		"keys.list":   s.newOperationHandler(api.ListKeys),
		"keys.expire": s.newOperationHandler(api.ExpireKey),
		"keys.revoke": s.newOperationHandler(api.RevokeKey),
	}
}

// newOperationHandler returns the handler of an operation whose request is the message's JSON.
func (s *server) newOperationHandler[Request, Reply any](op api.Op[Request, Reply]) handler {
	return func(ctx context.Context, req *request) ([]byte, error) {
		var params Request
		if err := req.decode(&params); err != nil {
			return nil, err
		}
		return encodeReply(op.Call(ctx, s.rpc, req.caller, params))
	}
}

func (s *server) createBatch(ctx context.Context, req *request) ([]byte, error) {
	create := &api.CreateBatchRequest{Idempotency: req.getIdempotency()}
	return encodeReply(api.CreateBatch.Send(ctx, s.rpc, req.caller, create, bytes.NewReader(req.body)))
}

func (s *server) createBatchFromUpload(ctx context.Context, req *request) ([]byte, error) {
	params := api.UploadedBatchRequest{Idempotency: req.getIdempotency()}
	if err := req.decode(&params.CompleteUploadRequest); err != nil {
		return nil, err
	}
	return encodeReply(api.CreateBatchFromUpload.Call(ctx, s.rpc, req.caller, params))
}

func (s *server) retryBatch(ctx context.Context, req *request) ([]byte, error) {
	var parent struct {
		api.ByID
		api.RetryOptions
	}
	if err := req.decode(&parent); err != nil {
		return nil, err
	}
	params := api.RetryBatchRequest{Idempotency: req.getIdempotency(), RetryOptions: parent.RetryOptions, ID: parent.ID}
	return encodeReply(api.RetryBatch.Call(ctx, s.rpc, req.caller, params))
}

func (s *server) addUploadPart(ctx context.Context, req *request) ([]byte, error) {
	upload := api.ByID{ID: req.header.Get(uploadHeader)}
	if upload.ID == "" {
		return nil, api.BadParam(uploadHeader, "Name the upload in the header %s.", uploadHeader)
	}
	return encodeReply(api.AddUploadPart.Send(ctx, s.rpc, req.caller, &upload, bytes.NewReader(req.body)))
}
