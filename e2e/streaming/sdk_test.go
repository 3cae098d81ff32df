package streaming_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicstream "github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
	"github.com/openai/openai-go/v4"
	openaistream "github.com/openai/openai-go/v4/packages/ssestream"
	openairesponses "github.com/openai/openai-go/v4/responses"
	"github.com/tidwall/sjson"

	"github.com/barge/barge/e2e/harness"
)

var seedCount = flag.Int("seeds", 25, "the number of random responses for each endpoint")

// startServers returns Barge with the models openai-always, openai-never, anthropic-always and anthropic-never.
func startServers(t *testing.T) (server *harness.Server, streamCount *atomic.Int32) {
	streamCount = new(atomic.Int32)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g, isStreamed := readGeneration(r)
		if isStreamed {
			streamCount.Add(1)
		}
		g.writeResponse(w, isStreamed)
	}))
	t.Cleanup(upstream.Close)
	upstreams := "upstreams:\n"
	models := "models:\n"
	for _, name := range []string{"openai-always", "openai-never", "anthropic-always", "anthropic-never"} {
		dialect, mode, _ := strings.Cut(name, "-")
		upstreams += fmt.Sprintf("  %s: {type: %s, stream: %s, base_url: %s/v1}\n", name, dialect, mode, upstream.URL)
		models += fmt.Sprintf("  - {name: %s, upstream: %[1]s, upstream_model: m}\n", name)
	}
	return harness.Serve(t, harness.Options{Config: upstreams + models}), streamCount
}

func TestStreamStoresPlainResponse(t *testing.T) {
	t.Parallel()
	server, streamCount := startServers(t)
	for _, test := range []struct {
		path, model string
		// compareWithSDK is nil if the SDK has no accumulator.
		compareWithSDK func(t *testing.T, stream *http.Response, stored string)
	}{
		{harness.Chat, "openai-always", compareChatCompletion},
		{completions, "openai-always", nil},
		{responses, "openai-always", compareResponse},
		{messages, "anthropic-always", compareMessage},
	} {
		for seed, result := range runSeeds(server, test.path, test.model, *seedCount) {
			g := generate(test.path, uint64(seed))
			assertSameJSON(t, fmt.Sprint(test.path, ", seed ", seed), result.Body.Raw, g.plain)
			harness.AssertEqual(t, "output tokens", result.Get("generation.usage.output_tokens").Int(), 5)
			if test.compareWithSDK != nil {
				header := http.Header{"Content-Type": {"text/event-stream"}}
				body := io.NopCloser(strings.NewReader(g.encodeStream()))
				test.compareWithSDK(t, &http.Response{Header: header, Body: body}, result.Body.Raw)
			}
		}
		harness.AssertEqual(t, "streamed calls to "+test.path, int(streamCount.Swap(0)), *seedCount)
	}

	for path, dialect := range map[string]string{harness.Chat: "anthropic", messages: "openai"} {
		plainResults := runSeeds(server, path, dialect+"-never", *seedCount)
		successCount := 0
		for seed, result := range runSeeds(server, path, dialect+"-always", *seedCount) {
			actual, _ := sjson.Delete(result.Body.Raw, "created") // the time of the translation
			expected, _ := sjson.Delete(plainResults[seed].Body.Raw, "created")
			assertSameJSON(t, fmt.Sprint(path, " translated, seed ", seed), actual, expected)
			if result.Succeeded() {
				successCount++
			}
		}
		harness.AssertAtMost(t, "untranslatable responses", *seedCount-successCount, *seedCount*3/4)
		harness.AssertEqual(t, "streamed calls for translated rows", int(streamCount.Swap(0)), *seedCount)
	}
}

func compareChatCompletion(t *testing.T, response *http.Response, stored string) {
	var accumulator openai.ChatCompletionAccumulator
	stream := openaistream.NewStream[openai.ChatCompletionChunk](openaistream.NewDecoder(response), nil)
	for stream.Next() {
		harness.AssertEqual(t, "the SDK accepts a chunk", accumulator.AddChunk(stream.Current()), true)
	}
	harness.RequireNoError(t, stream.Err())
	// The accumulator keeps only the fields that the SDK declares, so the stored body goes through the same type.
	var completion openai.ChatCompletion
	harness.RequireNoError(t, json.Unmarshal([]byte(stored), &completion))
	actual := harness.Must(json.Marshal(completion))(t)
	expected := harness.Must(json.Marshal(accumulator.ChatCompletion))(t)
	assertSameJSON(t, "OpenAI's chat accumulator", string(actual), string(expected))
}

func compareResponse(t *testing.T, response *http.Response, stored string) {
	var accumulator openairesponses.ResponseAccumulator
	stream := openaistream.NewStream[openairesponses.ResponsesServerEventUnion](openaistream.NewDecoder(response), nil)
	for stream.Next() {
		harness.RequireNoError(t, accumulator.AddEvent(stream.Current()))
	}
	harness.RequireNoError(t, stream.Err())
	assertSameJSON(
		t,
		"OpenAI's response accumulator",
		stored,
		harness.Must(accumulator.ReconstructedResponse())(t).RawJSON(),
	)
}

func compareMessage(t *testing.T, response *http.Response, stored string) {
	var message anthropic.Message
	stream := anthropicstream.NewStream[anthropic.MessageStreamEventUnion](anthropicstream.NewDecoder(response), nil)
	for stream.Next() {
		harness.RequireNoError(t, message.Accumulate(stream.Current()))
	}
	harness.RequireNoError(t, stream.Err())
	assertSameJSON(t, "Anthropic's accumulator", stored, message.RawJSON())
}
