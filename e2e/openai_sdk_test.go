package e2e_test

import (
	"errors"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"github.com/openai/openai-go/v4/packages/respjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

type sdkClient struct {
	openai.Client
	t *testing.T
}

func newSDK(t *testing.T, server *harness.Server, options ...option.RequestOption) sdkClient {
	base := []option.RequestOption{
		option.WithBaseURL(server.URL + "/v1"),
		option.WithAPIKey(harness.Key),
		option.WithUnsafeAllowHTTP(),
	}
	return sdkClient{Client: openai.NewClient(append(base, options...)...), t: t}
}

func (s sdkClient) uploadFile(content string) *openai.FileObject {
	s.t.Helper()
	file, err := s.Files.New(
		s.t.Context(),
		openai.FileNewParams{File: strings.NewReader(content), Purpose: openai.FilePurposeBatch},
	)
	harness.RequireNoError(s.t, err)
	return file
}

func newChatBatchParams(fileID string) openai.BatchNewParams {
	return openai.BatchNewParams{InputFileID: fileID, Endpoint: harness.Chat, CompletionWindow: "24h"}
}

func (s sdkClient) createBatch(params openai.BatchNewParams) *openai.Batch {
	s.t.Helper()
	batch, err := s.Batches.New(s.t.Context(), params)
	harness.RequireNoError(s.t, err)
	return batch
}

func (s sdkClient) getContent(fileID string) string {
	s.t.Helper()
	response, err := s.Files.Content(s.t.Context(), fileID)
	harness.RequireNoError(s.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	harness.RequireNoError(s.t, err)
	return string(content)
}

// assertWellFormed fails if a field that the SDK's type requires is missing or has another type.
func assertWellFormed(t *testing.T, object any) {
	t.Helper()
	value := reflect.Indirect(reflect.ValueOf(object))
	for field := range value.Type().Fields() {
		if strings.Contains(field.Tag.Get("api"), "required") || field.Name == "Object" {
			parsed, _ := reflect.TypeAssert[respjson.Field](value.FieldByName("JSON").FieldByName(field.Name))
			if !parsed.Valid() {
				t.Errorf("%T.%s is missing or malformed: %q", object, field.Name, parsed.Raw())
			}
		}
	}
}

func assertSDKRejected(t *testing.T, err error, status int, cause ...string) {
	t.Helper()
	apiError, ok := errors.AsType[*openai.Error](err)
	if !ok || apiError.StatusCode != status || apiError.Message == "" || apiError.Type == "" {
		t.Fatalf("got %v, expected an API error with status %d", err, status)
	}
	harness.AssertContains(t, "the error", apiError.RawJSON(), cause...)
	if apiError.Response.Header.Get("X-Request-Id") == "" {
		t.Error("the response has no request id")
	}
}

func TestSDKRunsABatch(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, replyToRows(fake.Error(400, "context_length_exceeded", "too long"), "row-2"))
	client := newSDK(t, server)
	ctx := t.Context()
	ids, file := generateRows(5)

	params := newChatBatchParams(client.uploadFile(file).ID)
	params.Metadata = map[string]string{"team": "søk <b>"}
	params.OutputExpiresAfter.Seconds = 7200
	created := client.createBatch(params)
	assertWellFormed(t, created)
	harness.AssertEqual(t, "lifetime", created.ExpiresAt-created.CreatedAt, 24*3600)

	outcome := server.Check(created.ID, "completed", ids)
	batch, err := client.Batches.Get(ctx, created.ID)
	harness.RequireNoError(t, err)
	assertWellFormed(t, batch)
	assertWellFormed(t, batch.Usage)
	assertWellFormed(t, batch.RequestCounts)
	harness.AssertEqual(
		t,
		"request",
		[3]string{batch.InputFileID, batch.Endpoint, batch.CompletionWindow},
		[3]string{params.InputFileID, harness.Chat, "24h"},
	)
	harness.AssertEqual(t, "metadata", batch.Metadata["team"], "søk <b>")
	harness.AssertEqual(t, "model", batch.Model, harness.Model)
	harness.AssertEqual(t, "counts", outcome.Counts, harness.Counts{Total: 5, Completed: 4, Failed: 1})
	harness.AssertEqual(t, "reasoning tokens", batch.Usage.OutputTokensDetails.ReasoningTokens, 4)
	harness.AssertEqual(t, "unset time", batch.JSON.CancelledAt.Raw(), "null")
	times := []int64{1, batch.CreatedAt, batch.InProgressAt, batch.FinalizingAt, batch.CompletedAt}
	if !slices.IsSorted(times) {
		t.Errorf("times are unset or out of order: %s", batch.RawJSON())
	}

	for _, id := range []string{batch.OutputFileID, batch.ErrorFileID} {
		file, err := client.Files.Get(ctx, id)
		harness.RequireNoError(t, err)
		assertWellFormed(t, file)
		harness.AssertEqual(t, "purpose", file.Purpose, openai.FileObjectPurposeBatchOutput)
		harness.AssertEqual(t, "bytes", int(file.Bytes), len(client.getContent(id)))
		harness.AssertEqual(t, "lifetime of the output", file.ExpiresAt-file.CreatedAt, 7200)
	}
	failure := harness.ParseResults(t, client.getContent(batch.ErrorFileID))[0]
	harness.AssertEqual(t, "status of the failed row", failure.Status, 400)
	harness.AssertEqual(t, "its error", failure.Get("error").Raw, "null")
	harness.AssertEqual(t, "its body", failure.Body.Get("error.code").Str, "context_length_exceeded")
}

func TestSDKManagesFiles(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	client := newSDK(t, server)
	ctx := t.Context()
	_, content := generateRows(3)

	first, err := client.Files.New(ctx, openai.FileNewParams{
		File:         openai.File(strings.NewReader(content), "tickets ü.jsonl", "application/jsonl"),
		Purpose:      openai.FilePurposeBatch,
		ExpiresAfter: openai.FileNewParamsExpiresAfter{Seconds: 3600},
	})
	harness.RequireNoError(t, err)
	assertWellFormed(t, first)
	harness.AssertEqual(t, "name", first.Filename, "tickets ü.jsonl")
	harness.AssertEqual(t, "bytes", int(first.Bytes), len(content))
	harness.AssertEqual(t, "status", first.JSON.Status.Raw(), `"processed"`)
	harness.AssertEqual(t, "lifetime", first.ExpiresAt-first.CreatedAt, 3600)
	harness.AssertEqual(t, "content", client.getContent(first.ID), content)

	ids := []string{first.ID}
	for range 4 {
		ids = append(ids, client.uploadFile(content).ID)
	}
	list := func(params openai.FileListParams, visit func(id string)) (ids []string) {
		params.Limit = openai.Int(2)
		pages := client.Files.ListAutoPaging(ctx, params)
		for pages.Next() {
			ids = append(ids, pages.Current().ID)
			visit(pages.Current().ID)
		}
		harness.RequireNoError(t, pages.Err())
		return ids
	}
	harness.AssertEqualSlices(t, "oldest first", list(openai.FileListParams{Order: "asc"}, func(string) {}), ids)
	harness.AssertEqualSlices(
		t,
		"another purpose",
		list(openai.FileListParams{Purpose: openai.String("batch_output")}, func(string) {}),
		nil,
	)

	slices.Reverse(ids)
	harness.AssertEqualSlices(t, "deleting while paging", list(openai.FileListParams{}, func(id string) {
		deleted, err := client.Files.Delete(ctx, id)
		harness.RequireNoError(t, err)
		assertWellFormed(t, deleted)
		harness.AssertEqual(t, "deleted", deleted.Deleted, true)
	}), ids)
	harness.AssertEqualSlices(t, "files left", listIDs(server.Client, "/v1/files"), nil)
	_, err = client.Files.Get(ctx, first.ID)
	assertSDKRejected(t, err, http.StatusNotFound)
	assertRejected(t, server.Do(http.MethodGet, "/v1/files/"+first.ID+"/content", nil), http.StatusNotFound)
}

func TestSDKListsAndCancelsBatches(t *testing.T) {
	t.Parallel()
	_, server := startWithConfig(t, fake.Always(hangingReply), "max_concurrency: 2", "execution: {cancel_grace: 100ms}")
	client := newSDK(t, server)
	ctx := t.Context()
	rowIDs, content := generateRows(3)
	params := newChatBatchParams(client.uploadFile(content).ID)
	var newestFirst, paged []string
	for range 5 {
		newestFirst = slices.Insert(newestFirst, 0, client.createBatch(params).ID)
	}
	pages := client.Batches.ListAutoPaging(ctx, openai.BatchListParams{Limit: openai.Int(2)})
	for pages.Next() {
		paged = append(paged, pages.Current().ID)
	}
	harness.RequireNoError(t, pages.Err())
	harness.AssertEqualSlices(t, "batches", paged, newestFirst)

	cancelling, err := client.Batches.Cancel(ctx, paged[0])
	harness.RequireNoError(t, err)
	assertWellFormed(t, cancelling)
	server.Check(paged[0], "cancelled", rowIDs)
	again, err := client.Batches.Cancel(ctx, paged[0])
	harness.RequireNoError(t, err)
	if again.Status != openai.BatchStatusCancelled || again.CancellingAt == 0 || again.CancelledAt < again.CancellingAt {
		t.Errorf("a second cancel gave %s", again.RawJSON())
	}
}

func TestSDKParsesErrors(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	calls := 0
	client := newSDK(
		t,
		server,
		option.WithMiddleware(func(r *http.Request, next option.MiddlewareNext) (*http.Response, error) {
			calls++
			return next(r)
		}),
	)
	ctx := t.Context()

	_, err := client.Batches.List(ctx, openai.BatchListParams{}, option.WithAPIKey("wrong"))
	assertSDKRejected(t, err, http.StatusUnauthorized, "invalid_api_key")
	_, err = client.Batches.Get(ctx, "batch_unknown")
	assertSDKRejected(t, err, http.StatusNotFound)
	_, err = client.Files.New(ctx, openai.FileNewParams{File: strings.NewReader(""), Purpose: openai.FilePurposeBatch})
	assertSDKRejected(t, err, http.StatusBadRequest)

	ids, content := generateRows(1)
	params := newChatBatchParams(client.uploadFile(content).ID)
	ended := server.CheckSucceeded(client.createBatch(params).ID, ids)
	before := calls
	_, err = client.Batches.Cancel(ctx, ended.ID)
	assertSDKRejected(t, err, http.StatusConflict)
	harness.AssertEqual(t, "requests for a permanent conflict", calls-before, 1)

	params.Endpoint = "/v1/embeddings"
	_, err = client.Batches.New(ctx, params)
	assertSDKRejected(t, err, http.StatusBadRequest, "/v1/embeddings", harness.Chat)
}
