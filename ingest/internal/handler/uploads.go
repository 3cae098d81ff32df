package handler

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/store"
)

const uploadTTL = time.Hour

// uploadHandler implements the operations on multipart uploads. The joined parts become the body of a create in
// files or batches.
type uploadHandler struct {
	config  *config.Live
	store   *store.Store
	creator *admission.Creator
	files   *fileHandler
	batches *batchHandler
}

func (h *uploadHandler) create(
	ctx context.Context, caller api.Caller, req *api.CreateUploadRequest,
) (*api.Upload, error) {
	if err := errors.Join(caller.CheckMember(), h.creator.CheckDisk()); err != nil {
		return nil, err
	}
	maxBytes := h.config.Get().Limits.Input.FileBytes
	ttlSeconds, err := checkFileFields(req.Filename, req.Purpose, req.ExpiresAfter)
	switch {
	case err != nil:
		return nil, err
	case req.Bytes < 1:
		return nil, api.BadParam("bytes", "bytes must be the size of the whole file.")
	case req.Bytes > maxBytes:
		return nil, newFileTooLargeError(maxBytes)
	}
	now := time.Now()
	upload := &batch.Upload{
		ID: ids.Upload.New(), Workspace: caller.Workspace, Name: req.Filename, Purpose: req.Purpose, Bytes: req.Bytes,
		FileTTLSeconds: ttlSeconds, Parts: map[string]batch.BlobRef{}, CreatedAt: now, ExpiresAt: now.Add(uploadTTL),
	}
	if err := h.creator.ClaimUpload(ctx, upload); err != nil {
		return nil, err
	}
	if err := h.store.Uploads.Create(ctx, upload.ID, upload); err != nil {
		h.creator.ReleaseUpload(ctx, upload)
		return nil, err
	}
	return h.toAPIUpload(ctx, caller, upload)
}

func (h *uploadHandler) complete(
	ctx context.Context, caller api.Caller, req *api.CompleteUploadRequest,
) (*api.Upload, error) {
	upload, err := h.readUpload(ctx, caller, req.ID)
	if err != nil {
		return nil, err
	}
	if upload.FileID != "" {
		return h.toAPIUpload(ctx, caller, upload)
	}
	content, err := h.joinParts(ctx, upload, req)
	if err != nil {
		return nil, err
	}
	// With the upload's id as the idempotency key, concurrent completions create one file.
	fields := &api.CreateFileRequest{IdempotencyKey: upload.ID, Filename: upload.Name, Purpose: upload.Purpose}
	if upload.FileTTLSeconds > 0 {
		fields.ExpiresAfter = &api.ExpiresAfter{Anchor: "created_at", Seconds: upload.FileTTLSeconds}
	}
	file, err := h.files.createFromUpload(ctx, caller, fields, content, upload.ID)
	if err != nil {
		return nil, err
	}
	return h.closeUpload(ctx, caller, upload.ID, func(upload *batch.Upload) error {
		upload.FileID = file.ID
		return nil
	})
}

func (h *uploadHandler) createBatch(
	ctx context.Context, caller api.Caller, req *api.UploadedBatchRequest,
) (*api.Batch, error) {
	upload, err := h.readUpload(ctx, caller, req.ID)
	if err != nil {
		return nil, err
	}
	body, err := h.joinParts(ctx, upload, &req.CompleteUploadRequest)
	if err != nil {
		return nil, err
	}
	fields := &api.CreateBatchRequest{Idempotency: req.Idempotency}
	created, err := h.batches.createFromUpload(ctx, caller, fields, body, upload.ID)
	if err == nil {
		_, _ = h.cancel(ctx, caller, &api.ByID{ID: req.ID}) // if this fails, the parts expire with the upload
	}
	return created, err
}

func (h *uploadHandler) cancel(ctx context.Context, caller api.Caller, req *api.ByID) (*api.Upload, error) {
	if _, err := h.readUpload(ctx, caller, req.ID); err != nil {
		return nil, err
	}
	return h.closeUpload(ctx, caller, req.ID, func(upload *batch.Upload) (err error) {
		if !upload.Cancelled {
			err = checkPending(upload)
			upload.Cancelled = true
		}
		return err
	})
}

// closeUpload applies transition, which must complete or cancel the upload, and then deletes its parts.
func (h *uploadHandler) closeUpload(
	ctx context.Context, caller api.Caller, id string, transition func(*batch.Upload) error,
) (*api.Upload, error) {
	ctx = context.WithoutCancel(ctx) // the parts must be deleted even if the caller disconnects
	upload, err := h.store.Uploads.Update(ctx, id, transition)
	if err != nil {
		return nil, err
	}
	h.creator.ReleaseUpload(ctx, upload)
	for _, part := range upload.Parts {
		if err := h.store.Blobs.Delete(ctx, part); err != nil {
			return nil, err
		}
	}
	return h.toAPIUpload(ctx, caller, upload)
}

// readUpload reads an upload of caller's own workspace.
func (h *uploadHandler) readUpload(ctx context.Context, caller api.Caller, id string) (*batch.Upload, error) {
	if err := caller.CheckMember(); err != nil {
		return nil, err
	}
	if !ids.Upload.IsValid(id) {
		return nil, api.NotFound("upload", id)
	}
	upload, err := h.store.Uploads.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && upload.Workspace != caller.Workspace {
		return nil, api.NotFound("upload", id)
	}
	return upload, err
}

func (h *uploadHandler) toAPIUpload(
	ctx context.Context, caller api.Caller, upload *batch.Upload,
) (object *api.Upload, err error) {
	object = &api.Upload{
		ID: upload.ID, Object: "upload", Bytes: upload.Bytes, Filename: upload.Name, Purpose: upload.Purpose,
		CreatedAt: upload.CreatedAt.Unix(), ExpiresAt: upload.ExpiresAt.Unix(), Status: upload.Status(time.Now()),
	}
	if upload.FileID != "" {
		object.File, err = h.files.get(ctx, caller, &api.ByID{ID: upload.FileID})
	}
	return object, err
}

func checkPending(upload *batch.Upload) error {
	if status := upload.Status(time.Now()); status != batch.UploadPending {
		return api.Errorf(http.StatusBadRequest, "invalid_state", "The upload is %s.", status)
	}
	return nil
}
