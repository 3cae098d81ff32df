package e2e_test

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"

	"github.com/barge/barge/e2e/harness"
)

// dropFirstResponse lets the server handle a POST and then discards the response, so that the SDK retries.
func dropFirstResponse(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	response, err := next(request)
	if err != nil || request.Method != http.MethodPost || request.Header.Get("X-Stainless-Retry-Count") != "0" {
		return response, err
	}
	_, _ = io.Copy(io.Discard, response.Body)
	response.Body.Close()
	return nil, errors.New("the connection broke")
}

func TestSDKReplayCreatesNoDuplicate(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, nil)
	client := newSDK(t, server, option.WithMiddleware(dropFirstResponse), option.WithMaxRetryDelay(time.Millisecond))
	ids, content := generateRows(3)

	file := client.uploadFile(content)
	harness.AssertEqualSlices(t, "files", listIDs(server.Client, "/v1/files"), []string{file.ID})
	first := client.createBatch(newChatBatchParams(file.ID))
	harness.AssertEqualSlices(t, "batches", listIDs(server.Client, "/v1/batches"), []string{first.ID})

	// A deliberate second create is a second batch, and its replay finds that one.
	second := client.createBatch(newChatBatchParams(file.ID))
	harness.AssertEqualSlices(t, "batches", listIDs(server.Client, "/v1/batches"), []string{second.ID, first.ID})
	server.CheckSucceeded(first.ID, ids)
	server.CheckSucceeded(second.ID, ids)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 6)

	id, parts := client.sendParts(len(content), content[:100], content[100:])
	upload, err := client.Uploads.Complete(t.Context(), id, openai.UploadCompleteParams{PartIDs: parts})
	harness.RequireNoError(t, err)
	harness.AssertEqualSlices(
		t,
		"input files",
		listIDs(server.Client, "/v1/files?purpose=batch"),
		[]string{upload.File.ID, file.ID},
	)
}

func TestSDKRetryOfLostRequestCreatesBatch(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	batch := server.With("X-Stainless-Retry-Count", "1").Create(harness.Inline(harness.Model, "a"))
	server.CheckSucceeded(batch.ID, []string{"a"})
}

func TestIdempotencyKeyCreatesOneBatch(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, nil)
	withKey := func(key string) *harness.Client { return server.With("Idempotency-Key", key) }
	bodies := map[string]harness.NewBatch{
		"inline":      harness.Inline(harness.Model, "a"),
		"file a.b *>": {InputFileID: server.Upload("b.jsonl", harness.Lines(harness.Model, "b")), Endpoint: harness.Chat},
	}
	first := map[string]string{}
	for key, body := range bodies {
		first[key] = withKey(key).Create(body).ID
		harness.AssertEqual(t, "the repeat", withKey(key).Create(body).ID, first[key])
		server.AwaitStatus(first[key], "completed")
	}

	server.Restart()
	for key, body := range bodies {
		harness.AssertEqual(t, "the repeat after a crash", withKey(key).Create(body).ID, first[key])
		body.Priority = 1
		assertRejected(t, tryCreate(withKey(key), body), http.StatusConflict, "Idempotency-Key")
	}
	conflict := tryCreate(withKey("inline"), harness.Inline(harness.Model, "other"))
	assertRejected(t, conflict, http.StatusConflict)
	harness.AssertEqual(t, "x-should-retry", conflict.Header.Get("X-Should-Retry"), "false")
	harness.AssertEqual(t, "batches", len(listIDs(server.Client, "/v1/batches")), 2)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 2)
}

func TestIdempotencyKeyDeduplicatesConcurrentCreates(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, nil)
	ids := harness.IDs("row", 20)
	responses := make([]harness.Response, 12)
	var creators sync.WaitGroup
	for i := range responses {
		creators.Go(func() {
			responses[i], _ = server.With("Idempotency-Key", "k").
				Try(http.MethodPost, "/v1/batches", harness.Inline(harness.Model, ids...))
		})
	}
	creators.Wait()
	batches := listIDs(server.Client, "/v1/batches")
	if len(batches) != 1 {
		t.Fatalf("got batches %v, expected one", batches)
	}
	for _, response := range responses {
		if response.Get("id").Str != batches[0] {
			t.Errorf("a concurrent create got %s", response)
		}
	}
	server.CheckSucceeded(batches[0], ids)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, len(ids))
}

func TestIdempotencyKeyCoversFilesAndRetries(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, replyToRows(badRequest, "row-1"))
	ids, content := generateRows(2)
	uploader := server.With("Idempotency-Key", "upload")
	file := uploader.Upload("rows.jsonl", content)
	harness.AssertEqual(t, "the repeated upload", uploader.Upload("rows.jsonl", content), file)
	assertRejected(t, tryUpload(t, uploader, "rows.jsonl", harness.Lines(harness.Model, "other")), http.StatusConflict)

	batch := server.Check(server.Create(harness.NewBatch{InputFileID: file}).ID, "completed", ids)
	retrier := server.With("Idempotency-Key", "retry")
	harness.AssertEqual(t, "the repeated retry", retrier.Act(batch.ID, "retry").ID, retrier.Act(batch.ID, "retry").ID)
}

func TestRejectedCreateDoesNotConsumeKey(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	withKey := server.With("Idempotency-Key", "k")
	assertRejected(t, tryCreate(withKey, harness.Inline(harness.Model, "a", "a")), http.StatusBadRequest)
	withKey.RunBatch(harness.Model, "a", "b")
}
