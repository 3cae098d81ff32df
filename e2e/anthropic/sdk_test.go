package anthropic_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestBatchFromCreationToDeletion(t *testing.T) {
	f := newFixture(t, "")
	ids := harness.IDs("r", 10)
	release := make(chan struct{})
	f.claude.SetScript(harness.ReplyToRows(fake.Reply{Until: release}, ids[0]))
	created := f.createBatch(newBatchParams(claude, ids...))
	harness.AssertEqual(f, "the id's prefix", strings.HasPrefix(created.ID, "msgbatch_"), true)
	harness.AssertEqual(f, "the window", created.ExpiresAt.Sub(created.CreatedAt), 24*time.Hour)

	native := f.barge.AwaitCompleted(created.ID, 9)
	running := f.getBatch(native.ID)
	harness.AssertEqual(f, "the id, asked for in Barge's form", running.ID, created.ID)
	harness.AssertEqual(f, "the counts while it runs", getCounts(running), requestCounts{processing: 10})
	harness.AssertEqual(f, "results_url while it runs", running.JSON.ResultsURL.Raw(), "null")
	f.assertRejected(
		f.batches.ResultsStreaming(t.Context(), created.ID, anthropic.MessageBatchResultsParams{}).Err(),
		400,
		"invalid_request_error",
	)
	_, err := f.batches.Delete(t.Context(), created.ID, anthropic.MessageBatchDeleteParams{})
	f.assertRejected(err, 400, "invalid_request_error")

	close(release)
	f.checkSucceeded(created.ID, ids)
	f.barge.CheckSucceeded(native.ID, ids)
	_, err = f.batches.Cancel(t.Context(), created.ID, anthropic.MessageBatchCancelParams{})
	f.assertRejected(err, 400, "invalid_request_error")

	deleted, err := f.batches.Delete(t.Context(), created.ID, anthropic.MessageBatchDeleteParams{})
	harness.RequireNoError(f, err)
	harness.AssertEqual(f, "the deleted id", deleted.MessageBatchID, created.ID)
	_, err = f.batches.Get(t.Context(), created.ID, anthropic.MessageBatchGetParams{})
	f.assertRejected(err, 404, "not_found_error")
}

func TestListingPagesBothWaysAndShowsOnlyMessageBatches(t *testing.T) {
	f := newFixture(t, "")
	var createdIDs []string
	for _, id := range harness.IDs("r", 5) {
		createdIDs = append(createdIDs, f.createBatch(newBatchParams(claude, id)).ID)
		other := f.barge.Create(harness.Inline(gpt, id))
		_, err := f.batches.Cancel(t.Context(), other.ID, anthropic.MessageBatchCancelParams{})
		f.assertRejected(err, 404, "not_found_error")
	}
	list := func(params anthropic.MessageBatchListParams) (ids []string) {
		params.Limit = anthropic.Int(2)
		pages := f.batches.ListAutoPaging(t.Context(), params)
		for pages.Next() {
			ids = append(ids, pages.Current().ID)
		}
		harness.RequireNoError(f, pages.Err())
		return ids
	}
	newestFirst := slices.Clone(createdIDs)
	slices.Reverse(newestFirst)
	harness.AssertEqualSlices(f, "the pages from the newest", list(anthropic.MessageBatchListParams{}), newestFirst)
	beforeOldest := list(anthropic.MessageBatchListParams{BeforeID: anthropic.String(createdIDs[0])})
	expected := []string{createdIDs[2], createdIDs[1], createdIDs[4], createdIDs[3]}
	harness.AssertEqualSlices(f, "the pages before the oldest", beforeOldest, expected)
}

func TestInvalidRowFailsAlone(t *testing.T) {
	f := newFixture(t, "")
	f.claude.SetScript(harness.ReplyToRows(newErrorReply(400, "invalid_request_error", "prompt is too long"), "refused"))
	params := newBatchParams(claude, "first", "streams", "no-tokens", "refused", "untranslatable", "last")
	rows := params.Requests
	rows[1].Params.Stream = anthropic.Bool(true)
	rows[2].Params.MaxTokens = 0
	rows[4].Params.Model = gpt
	rows[4].Params.InferenceGeo = anthropic.String("us")
	ended, results := f.awaitResults(f.createBatch(params).ID)
	harness.AssertEqual(f, "the counts", getCounts(ended), requestCounts{succeeded: 2, errored: 4})
	for i, cause := range []string{"stream", "max_tokens", "prompt is too long", "inference_geo"} {
		if got := results[i+1]; got.Result.Error.Error.Type != "invalid_request_error" ||
			!strings.Contains(got.Result.Error.Error.Message, cause) {
			t.Errorf("got %s, expected an invalid request that names %s", got.RawJSON(), cause)
		}
	}
	harness.AssertEqual(f, "the upstreams' calls", [2]int{f.claude.Stats().Calls, f.gpt.Stats().Calls}, [2]int{3, 0})
}

func TestInvalidBatchIsRejected(t *testing.T) {
	f := newFixture(t, "")
	for _, params := range []anthropic.MessageBatchNewParams{
		{},
		newBatchParams(claude, "a", "b", "a"),
		newBatchParams(claude, "a b"),
		newBatchParams("unknown", "a"),
	} {
		_, err := f.batches.New(t.Context(), params)
		f.assertRejected(err, 400, "invalid_request_error")
	}
	_, err := f.batches.New(t.Context(), newBatchParams(claude, "a"), option.WithAPIKey("wrong"))
	f.assertRejected(err, 401, "authentication_error")
	harness.AssertEqual(
		f,
		"the list",
		f.barge.Get("/v1/messages/batches"),
		`{"data":[],"has_more":false,"first_id":null,"last_id":null}`,
	)
}

// startPartialBatch creates a batch of 20 rows, and returns once three have succeeded. The upstream is then
// suspended.
func (f *fixture) startPartialBatch() (id string) {
	f.claude.SetScript(harness.ReplyAfterCalls(3, newErrorReply(529, "overloaded_error", "Overloaded").RetryAfter(3600)))
	id = f.createBatch(newBatchParams(claude, harness.IDs("r", 20)...)).ID
	f.barge.AwaitCompleted(id, 3)
	return id
}

func TestCancelKeepsFinishedRows(t *testing.T) {
	f := newFixture(t, "")
	id := f.startPartialBatch()
	canceling, err := f.batches.Cancel(t.Context(), id, anthropic.MessageBatchCancelParams{})
	harness.RequireNoError(f, err)
	harness.AssertEqual(f, "the status", canceling.ProcessingStatus, "canceling")
	ended, _ := f.awaitResults(id)
	harness.AssertEqual(f, "the counts", getCounts(ended), requestCounts{succeeded: 3, canceled: 17})
	harness.AssertEqual(f, "whether a time is missing", ended.CancelInitiatedAt.IsZero() || ended.EndedAt.IsZero(), false)
}

func TestExpiryKeepsFinishedRows(t *testing.T) {
	f := newFixture(t, "")
	id := f.startPartialBatch()
	f.barge.Patch(id, `{"completion_window":"1s"}`)
	ended, _ := f.awaitResults(id)
	harness.AssertEqual(f, "the counts", getCounts(ended), requestCounts{succeeded: 3, expired: 17})
}

func (f *fixture) newReverseProxy() *httputil.ReverseProxy {
	target, err := url.Parse(f.barge.URL)
	harness.RequireNoError(f, err)
	return httputil.NewSingleHostReverseProxy(target)
}

func TestReplayedCreateIsDeduplicated(t *testing.T) {
	f := newFixture(t, "")
	// The proxy replaces Barge's first response. This SDK retries a create only after a 429.
	proxy := f.newReverseProxy()
	responseCount := atomic.Int32{}
	proxy.ModifyResponse = func(response *http.Response) error {
		if responseCount.Add(1) == 1 {
			response.StatusCode = http.StatusTooManyRequests
			response.Header.Set("Retry-After-Ms", "1")
		}
		return nil
	}
	proxyServer := httptest.NewServer(proxy)
	defer proxyServer.Close()
	f.connect(proxyServer.URL)
	params := newBatchParams(claude, "a")
	first := f.createBatch(params)
	harness.AssertEqual(f, "the SDK's requests", responseCount.Load(), 2)
	harness.AssertEqual(f, "the batches", f.barge.DoOK("GET", "/v1/batches", nil).Get("data.#").Int(), 1)
	harness.AssertEqual(f, "whether a deliberate repeat is the same batch", f.createBatch(params).ID == first.ID, false)

	key := option.WithHeader("Idempotency-Key", "k")
	harness.AssertEqual(f, "the batch under one key", f.createBatch(params, key).ID, f.createBatch(params, key).ID)
	_, err := f.batches.New(t.Context(), newBatchParams(claude, "b"), key)
	f.assertRejected(err, 409, "conflict_error")
}

func TestBehindAProxyWithAPathPrefix(t *testing.T) {
	f := newFixture(t, "")
	proxyServer := httptest.NewServer(http.StripPrefix("/llm/batch", f.newReverseProxy()))
	defer proxyServer.Close()
	base := proxyServer.URL + "/llm/batch"
	ids := harness.IDs("r", 3)
	f.connect(base)
	id := f.createBatch(newBatchParams(claude, ids...)).ID
	f.checkSucceeded(id, ids)

	// Python's and Node's SDKs append a relative results_url to their base URL.
	relative := f.getBatch(id).ResultsURL
	harness.AssertEqual(
		f,
		"the lines at results_url",
		strings.Count(harness.NewClient(t, base, harness.Key).Get(relative), "\n"),
		3,
	)

	f.barge.Options.Config += "public_url: " + base + "/\n"
	f.barge.Restart()
	f.connect(f.barge.URL)
	harness.AssertEqual(f, "results_url under a public_url", f.getBatch(id).ResultsURL, base+relative)
}
