package handler

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/store"
)

const (
	maxFilenameBytes  = 1024
	minFileTTLSeconds = int64(time.Hour / time.Second)
	maxFileTTLSeconds = 30 * 24 * minFileTTLSeconds
)

var filePurposes = []string{batch.PurposeBatch, "assistants", "fine-tune", "vision", "user_data", "evals"}

func (h *fileHandler) create(
	ctx context.Context, caller api.Caller, req *api.CreateFileRequest, body io.Reader,
) (*api.File, error) {
	return h.createFromUpload(ctx, caller, req, body, "")
}

// createFromUpload is create for a body that the upload uploadID holds, unless that is empty.
func (h *fileHandler) createFromUpload(
	ctx context.Context, caller api.Caller, req *api.CreateFileRequest, body io.Reader, uploadID string,
) (*api.File, error) {
	if err := errors.Join(caller.CheckMember(), h.creator.CheckDisk()); err != nil {
		return nil, err
	}
	body, err := h.creator.LimitInput(ctx, caller.Workspace, body, req.IdempotencyKey != "" || req.Retried)
	if err != nil {
		return nil, err
	}
	content := h.store.Blobs.Create(ctx, ids.Blob.New(), disk.Input)
	defer content.Discard()
	hasher := xxh3.New()
	summary, lineIndex, err := h.copyAndInspect(ctx, caller, content, io.TeeReader(body, hasher), req)
	if err != nil {
		return nil, err
	}
	ttlSeconds, err := checkFileFields(req.Filename, req.Purpose, req.ExpiresAfter)
	if err != nil {
		return nil, err
	}
	ref, err := content.Close()
	if err != nil {
		return nil, err
	}
	ref.LineIndex = lineIndex

	c := newCreation(ids.File, caller, req.Idempotency,
		req.Filename, req.Purpose, strconv.FormatInt(ttlSeconds, 10), formatHash(hasher))
	unlock := h.deduplicator.lock(c)
	defer unlock()
	id, err := h.deduplicator.findExistingID(ctx, c)
	if err != nil {
		return nil, err
	}
	if id != "" { // a replay needs no storage
		if original, err := h.get(ctx, caller, &api.ByID{ID: id}); err == nil {
			return original, nil
		}
	}
	release, err := h.creator.Claim(ctx, admission.Demand{Workspace: caller.Workspace, Content: ref, UploadID: uploadID})
	if err != nil {
		return nil, err
	}
	defer release()
	if id == "" {
		if id, err = h.deduplicator.reserveID(ctx, c); err != nil {
			return nil, err
		}
	}
	file := &batch.File{
		ID: id, Workspace: caller.Workspace, Name: req.Filename, Purpose: req.Purpose,
		Content: ref, Summary: (*batch.InputSummary)(summary), Fingerprint: c.getFingerprint(),
	}
	file.SetTimestamps(time.Now(), ttlSeconds)
	err = h.store.Files.Create(ctx, id, file)
	if errors.Is(err, store.ErrExists) {
		return h.get(ctx, caller, &api.ByID{ID: id})
	}
	content.Retain() // even after an error, since the record may have been stored
	return api.NewFile(file), err
}

// copyAndInspect copies body to destination while it validates it. req.Purpose may be set only when body ends, so a
// file is validated as batch input unless it is known to have another purpose. The summary is nil for such a file.
func (h *fileHandler) copyAndInspect(
	ctx context.Context, caller api.Caller, destination *blob.Writer, body io.Reader, req *api.CreateFileRequest,
) (*rows.Summary, batch.LineIndex, error) {
	var (
		indexBuilder blob.LineIndexBuilder
		bodies       reuse.BodySet
		summary      rows.Summary
		inspectErr   error
	)
	limits := h.config.Get().Limits.Input
	limitedBody := &io.LimitedReader{R: body, N: limits.FileBytes + 1}
	body = io.TeeReader(limitedBody, destination)
	if req.Purpose == "" || req.Purpose == batch.PurposeBatch {
		reservation := h.buffers.NewReservation(buffer.Input, caller.Workspace)
		defer reservation.Release()
		source := &clientBody{
			Reader: body,
			grow:   reservation.Bind(ctx),
			storeRest: func(unread io.Reader) (io.Reader, error) {
				offset := limits.FileBytes + 1 - limitedBody.N
				if _, err := io.Copy(io.Discard, unread); err != nil { // into destination
					return nil, err
				}
				ref, err := destination.Close()
				return h.store.Blobs.Open(ctx, ref, offset), err
			},
		}
		input := rows.Input{Name: req.Filename, Limits: limits, Scratch: h.spoolOptions, Reserve: source.reserve}
		summary, inspectErr = rows.Inspect(source, input, func(row rows.Row) error {
			indexBuilder.AddLine(row.Number, row.Offset, len(row.JSON))
			bodies.Add(rows.ParseLine(row.JSON))
			return nil
		})
		_, isContentInvalid := errors.AsType[*rows.InvalidError](inspectErr)
		if inspectErr != nil && (!isContentInvalid || req.Purpose == batch.PurposeBatch) {
			return nil, batch.LineIndex{}, inspectErr
		}
	}
	err := copyWithLimit(io.Discard, body, limitedBody.N-1, newFileTooLargeError(limits.FileBytes))
	if err != nil || req.Purpose != batch.PurposeBatch {
		return nil, batch.LineIndex{}, err
	}
	if !summary.Verbatim {
		return &summary, batch.LineIndex{}, inspectErr
	}
	indexBuilder.HasDistinctRequests = bodies.AreDistinct()
	return &summary, indexBuilder.LineIndex, inspectErr
}

func checkFileFields(name, purpose string, expiry *api.ExpiresAfter) (ttlSeconds int64, err error) {
	if !slices.Contains(filePurposes, purpose) {
		return 0, api.BadParam("purpose", "purpose must be one of %s; got %.40q.", strings.Join(filePurposes, ", "), purpose)
	}
	if len(name) > maxFilenameBytes {
		return 0, api.BadParam("filename", "A file's name may have at most %d bytes.", maxFilenameBytes)
	}
	return parseFileTTL("expires_after", expiry)
}

// parseFileTTL validates the request parameter param, and returns its seconds, or 0 if expiry is nil.
func parseFileTTL(param string, expiry *api.ExpiresAfter) (int64, error) {
	if expiry == nil {
		return 0, nil
	}
	if expiry.Anchor != "created_at" || expiry.Seconds < minFileTTLSeconds || expiry.Seconds > maxFileTTLSeconds {
		return 0, api.BadParam(param,
			"%s needs the anchor created_at, and seconds from %d to %d.", param, minFileTTLSeconds, maxFileTTLSeconds)
	}
	return expiry.Seconds, nil
}

// copyWithLimit is io.Copy that returns limitErr if source has more than maxBytes.
func copyWithLimit(destination io.Writer, source io.Reader, maxBytes int64, limitErr error) error {
	byteCount, err := io.Copy(destination, io.LimitReader(source, maxBytes+1))
	if err == nil && byteCount > maxBytes {
		return limitErr
	}
	return err
}

func newFileTooLargeError(maxBytes int64) error {
	return api.Errorf(http.StatusBadRequest, rows.CodeFileTooLarge,
		"A file may have at most %s.", humanize.IBytes(uint64(maxBytes)))
}
