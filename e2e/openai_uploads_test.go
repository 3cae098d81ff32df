package e2e_test

import (
	"crypto/md5"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/openai/openai-go/v4"

	"github.com/barge/barge/e2e/harness"
)

func (s sdkClient) sendParts(size int, parts ...string) (uploadID string, partIDs []string) {
	s.t.Helper()
	upload, err := s.Uploads.New(s.t.Context(), openai.UploadNewParams{
		Bytes: int64(size), Filename: "parts.jsonl", MimeType: "application/jsonl", Purpose: openai.FilePurposeBatch,
	})
	harness.RequireNoError(s.t, err)
	assertWellFormed(s.t, upload)
	harness.AssertEqual(s.t, "status", upload.Status, openai.UploadStatusPending)
	partIDs = make([]string, len(parts))
	for i, data := range slices.Backward(parts) { // only part_ids sets the order
		part, err := s.Uploads.Parts.New(s.t.Context(), upload.ID, openai.UploadPartNewParams{Data: strings.NewReader(data)})
		harness.RequireNoError(s.t, err)
		assertWellFormed(s.t, part)
		partIDs[i] = part.ID
	}
	return upload.ID, partIDs
}

func TestSDKUploadsInParts(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	ids, content := generateRows(50)
	id, parts := newSDK(t, server).sendParts(len(content), content[:1001], content[1001:4000], content[4000:])

	server.Restart() // acknowledged parts survive a kill
	client := newSDK(t, server)
	ctx := t.Context()
	_, err := client.Uploads.Complete(ctx, id, openai.UploadCompleteParams{PartIDs: parts[:2]})
	assertSDKRejected(t, err, http.StatusBadRequest)
	_, err = client.Uploads.Complete(
		ctx,
		id,
		openai.UploadCompleteParams{PartIDs: parts, Md5: openai.String(strings.Repeat("0", 32))},
	)
	assertSDKRejected(t, err, http.StatusBadRequest)
	harness.AssertEqualSlices(t, "files after two rejections", listIDs(server.Client, "/v1/files"), nil)

	sum := fmt.Sprintf("%x", md5.Sum([]byte(content)))
	upload, err := client.Uploads.Complete(ctx, id, openai.UploadCompleteParams{PartIDs: parts, Md5: openai.String(sum)})
	harness.RequireNoError(t, err)
	assertWellFormed(t, upload.File)
	harness.AssertEqual(t, "status", upload.Status, openai.UploadStatusCompleted)
	harness.AssertEqual(t, "content", client.getContent(upload.File.ID), content)
	server.CheckSucceeded(client.createBatch(newChatBatchParams(upload.File.ID)).ID, ids)
}

func TestSDKCancelledOrInvalidUploadCreatesNoFile(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	client := newSDK(t, server)
	ctx := t.Context()
	line := harness.Lines(harness.Model, "a")

	id, parts := client.sendParts(len(line), line)
	cancelled, err := client.Uploads.Cancel(ctx, id)
	harness.RequireNoError(t, err)
	harness.AssertEqual(t, "status", cancelled.Status, openai.UploadStatusCancelled)
	if _, err = client.Uploads.Complete(ctx, id, openai.UploadCompleteParams{PartIDs: parts}); err == nil {
		t.Error("a cancelled upload was completed")
	}

	id, parts = client.sendParts(2*len(line), line, line)
	_, err = client.Uploads.Complete(ctx, id, openai.UploadCompleteParams{PartIDs: parts})
	assertSDKRejected(t, err, http.StatusBadRequest, "line 2")
	harness.AssertEqualSlices(t, "files", listIDs(server.Client, "/v1/files"), nil)
}
