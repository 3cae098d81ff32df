package handler

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"strings"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
)

const (
	maxParts = 5000 // their references must fit in one record
	// An SDK sends a part up to three times, and each copy is retained until the upload is closed.
	maxSendsPerPart = 3
)

func (h *uploadHandler) addPart(
	ctx context.Context, caller api.Caller, req *api.ByID, body io.Reader,
) (*api.UploadPart, error) {
	upload, err := h.readUpload(ctx, caller, req.ID)
	if err != nil {
		return nil, err
	}
	if err := checkPending(upload); err != nil {
		return nil, err
	}
	limitErr := api.BadParam("data",
		"The parts hold more than the %d bytes that the upload declared, or there are more than %d.",
		upload.Bytes, maxParts)
	content := h.store.Blobs.Create(ctx, ids.Blob.New(), disk.Input)
	defer content.Discard()
	if err := copyWithLimit(content, body, upload.Bytes, limitErr); err != nil {
		return nil, err
	}
	ref, err := content.Close()
	if err != nil {
		return nil, err
	}
	partID := ids.Part.New()
	_, err = h.store.Uploads.Update(ctx, upload.ID, func(current *batch.Upload) error {
		if err := checkPending(current); err != nil {
			return err
		}
		totalBytes := ref.Bytes
		for _, part := range current.Parts {
			totalBytes += part.Bytes
		}
		if totalBytes > maxSendsPerPart*current.Bytes || len(current.Parts) == maxParts {
			return limitErr
		}
		current.Parts[partID] = ref
		return nil
	})
	if _, isRejected := errors.AsType[*api.Error](err); !isRejected {
		content.Retain() // even after another error, since the record may have been updated
	}
	return &api.UploadPart{ID: partID, Object: "upload.part", CreatedAt: time.Now().Unix(), UploadID: upload.ID}, err
}

// joinParts returns a reader of the parts req.PartIDs, in that order.
func (h *uploadHandler) joinParts(
	ctx context.Context, upload *batch.Upload, req *api.CompleteUploadRequest,
) (io.Reader, error) {
	if err := checkPending(upload); err != nil {
		return nil, err
	}
	var parts []io.Reader
	var totalBytes int64
	for _, id := range req.PartIDs {
		ref, found := upload.Parts[id]
		if !found {
			return nil, api.BadParam("part_ids", "The upload has no part %.100q.", id)
		}
		parts = append(parts, h.store.Blobs.Open(ctx, ref, 0))
		totalBytes += ref.Bytes
	}
	if totalBytes != upload.Bytes {
		return nil, api.BadParam("part_ids",
			"The parts hold %d bytes, but the upload declared %d.", totalBytes, upload.Bytes)
	}
	if req.MD5 == "" {
		return io.MultiReader(parts...), nil
	}
	return &md5Reader{source: io.MultiReader(parts...), hasher: md5.New(), expectedHex: req.MD5}, nil
}

// md5Reader returns an error instead of io.EOF if the MD5 of source is not expectedHex.
type md5Reader struct {
	source      io.Reader
	hasher      hash.Hash
	expectedHex string
}

func (r *md5Reader) Read(buffer []byte) (int, error) {
	n, err := r.source.Read(buffer)
	r.hasher.Write(buffer[:n])
	if errors.Is(err, io.EOF) && !strings.EqualFold(hex.EncodeToString(r.hasher.Sum(nil)), r.expectedHex) {
		err = api.BadParam("md5", "The parts have the MD5 %x, not the one given.", r.hasher.Sum(nil))
	}
	return n, err
}
