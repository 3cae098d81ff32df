package anthropic_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Rows for claude go to an Anthropic upstream, and those for gpt to an OpenAI one.
const claude, gpt = "claude", "gpt"

type fixture struct {
	*testing.T
	barge       *harness.Server
	claude, gpt *fake.Upstream
	batches     anthropic.MessageBatchService
}

func newFixture(t *testing.T, moreModels string) *fixture {
	t.Parallel()
	f := &fixture{T: t, claude: fake.Start(t, fake.Options{}), gpt: fake.Start(t, fake.Options{})}
	f.barge = harness.Serve(t, harness.Options{Config: fmt.Sprintf(`
upstreams:
  anthropic: {type: anthropic, base_url: %q, api_key: upstream-key, max_concurrency: 4, max_attempts: 2}
  openai: {base_url: %q, max_concurrency: 4, max_attempts: 2}
models:
  - {name: claude, upstream: anthropic}
  - {name: gpt, upstream: openai}
%s`, f.claude.Origin, f.gpt.URL, moreModels)})
	f.connect(f.barge.URL)
	return f
}

func (f *fixture) connect(baseURL string) {
	f.batches = anthropic.NewClient(
		option.WithoutEnvironmentDefaults(),
		option.WithBaseURL(baseURL),
		option.WithAPIKey(harness.Key),
	).Messages.Batches
}

func newBatchParams(model string, ids ...string) (params anthropic.MessageBatchNewParams) {
	for _, id := range ids {
		params.Requests = append(params.Requests, anthropic.MessageBatchNewParamsRequest{
			CustomID: id,
			Params: anthropic.MessageBatchNewParamsRequestParams{
				Model: model, MaxTokens: 64,
				System:   []anthropic.TextBlockParam{{Text: "Be brief."}},
				Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(harness.Prompt(id)))},
			},
		})
	}
	return params
}

func (f *fixture) createBatch(
	params anthropic.MessageBatchNewParams,
	options ...option.RequestOption,
) *anthropic.MessageBatch {
	f.Helper()
	created, err := f.batches.New(f.Context(), params, options...)
	harness.RequireNoError(f, err)
	return created
}

func (f *fixture) getBatch(id string) *anthropic.MessageBatch {
	f.Helper()
	got, err := f.batches.Get(f.Context(), id, anthropic.MessageBatchGetParams{})
	harness.RequireNoError(f, err)
	return got
}

// awaitResults waits for a batch to end, and checks that its counts match its results.
func (f *fixture) awaitResults(
	id string,
) (ended *anthropic.MessageBatch, results []anthropic.MessageBatchIndividualResponse) {
	f.Helper()
	harness.WaitUntil(
		f,
		"the batch to end",
		func() bool {
			ended = f.getBatch(id)
			return ended.ProcessingStatus == "ended"
		},
	)
	stream := f.batches.ResultsStreaming(f.Context(), id, anthropic.MessageBatchResultsParams{})
	defer stream.Close()
	types := map[string]int64{}
	for stream.Next() {
		results = append(results, stream.Current())
		types[stream.Current().Result.Type]++
	}
	harness.RequireNoError(f, stream.Err())
	harness.AssertEqual(
		f,
		"the counts",
		getCounts(ended),
		requestCounts{
			processing: 0,
			succeeded:  types["succeeded"],
			errored:    types["errored"],
			canceled:   types["canceled"],
			expired:    types["expired"],
		},
	)
	return ended, results
}

// checkSucceeded fails unless the batch has a result for each of ids, in order, with that row's response.
func (f *fixture) checkSucceeded(id string, ids []string) []anthropic.MessageBatchIndividualResponse {
	f.Helper()
	_, results := f.awaitResults(id)
	if len(results) != len(ids) {
		f.Fatalf("got %d results, expected %d", len(results), len(ids))
	}
	for i, got := range results {
		if m := got.Result.Message; got.CustomID != ids[i] || len(m.Content) != 1 ||
			m.Content[0].Text != fake.ExpectedText(ids[i]) ||
			m.StopReason != "end_turn" ||
			m.Usage.OutputTokens == 0 {
			f.Fatalf("for %s got %s", ids[i], got.RawJSON())
		}
	}
	return results
}

type requestCounts struct{ processing, succeeded, errored, canceled, expired int64 }

func getCounts(b *anthropic.MessageBatch) requestCounts {
	c := b.RequestCounts
	return requestCounts{
		processing: c.Processing,
		succeeded:  c.Succeeded,
		errored:    c.Errored,
		canceled:   c.Canceled,
		expired:    c.Expired,
	}
}

func (f *fixture) assertRejected(err error, status int, kind string) {
	f.Helper()
	apiError, ok := errors.AsType[*anthropic.Error](err)
	if !ok || apiError.StatusCode != status || string(apiError.Type()) != kind || apiError.RequestID == "" {
		f.Errorf("got %v, expected %d %s with a request id", err, status, kind)
	}
}
