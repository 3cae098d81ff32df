package costing

import (
	"strings"
	"testing"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
)

func TestMaxCostCoversEveryOutput(t *testing.T) {
	dollarPerToken := &config.Price{Output: 1e6}
	for _, test := range []struct {
		endpoint, body, extraBody string
		expectedTokens            float64
	}{
		{endpoint.Chat, `{"max_tokens":10}`, "", 10},
		{endpoint.Chat, `{"max_completion_tokens":10,"n":3}`, "", 30},
		{endpoint.Chat, `{"max_tokens":10}`, `{"max_tokens":50,"n":2}`, 100},
		{endpoint.Chat, `{"max_tokens":-1,"n":-2}`, "", maxUnlimitedOutputTokens},
		{endpoint.Responses, `{"max_output_tokens":null}`, "", maxUnlimitedOutputTokens},
		{endpoint.Completions, `{"max_tokens":10,"best_of":2,"prompt":["a","b","c"]}`, "", 60},
		{endpoint.Completions, `{"max_tokens":10,"prompt":[1,2,3]}`, "", 10},
		{endpoint.Embeddings, `{"input":"a"}`, "", 0},
	} {
		actual := EstimateMaxCost(dollarPerToken, test.endpoint, []byte(test.body), []byte(test.extraBody))
		if actual.USD() != test.expectedTokens {
			t.Errorf("%+v: got %g tokens", test, actual.USD())
		}
	}
}

func TestInputTokensDependOnContent(t *testing.T) {
	encoded := strings.Repeat("A", 400_000)
	for name, test := range map[string]struct {
		body           string
		expectedTokens int64
	}{
		"English":         {strings.Repeat("word", 1000), 1000},
		"Chinese":         {strings.Repeat("字", 1000), 1000},
		"two images":      {strings.Repeat(`{"url":"data:image/png;base64,iVBOR`+encoded+`"}`, 2), 2 * imageTokens},
		"Anthropic image": {`{"data":"/9j/` + encoded + `"}`, imageTokens},
		"PDF":             {`{"data":"JVBER` + encoded + `"}`, 100_000},
	} {
		if actual := countInputTokens([]byte(test.body)); actual < test.expectedTokens || actual > test.expectedTokens+20 {
			t.Errorf("%s: got %d tokens, expected about %d", name, actual, test.expectedTokens)
		}
	}
}

func TestReferencedInputIsReserved(t *testing.T) {
	for body, expectedTokens := range map[string]int64{
		`{"messages":[{"content":[{"file":{"file_id":"f"}},{"file":{"file_id":"g"}}]}]}`:              maxReferencedTokens,
		`{"messages":[{"content":[{"type":"document","source":{"type":"url","url":"http://a"}}]}]}`:   maxReferencedTokens,
		`{"messages":[{"content":[{"image_url":{"url":"https://a"}}]}]}`:                              2 * imageTokens,
		`{"tools":[{"type":"web_search"}]}`:                                                           maxReferencedTokens,
		`{"tools":[{"type":"function","parameters":{"file_id":{}}}],"previous_response_id":null}`:     0,
		`{"messages":[{"content":"\"file_id\": 1"}],"response_format":{"properties":{"file_id":{}}}}`: 0,
	} {
		if actual := countReferencedTokens([]byte(body)); actual != expectedTokens {
			t.Errorf("%s: got %d tokens, expected %d", body, actual, expectedTokens)
		}
	}
}

func TestOnlyUnreportedUsageIsEstimated(t *testing.T) {
	const body = `{"max_tokens":100,"x":1}` // 6 tokens
	const reply = `{"id":"ignored","choices":[{"message":{"content":"12345678","tool_calls":[{"arguments":"1234"}]}}]}`
	response := result.Response{Status: 200, Body: []byte(reply)}
	for name, test := range map[string]struct {
		outcome  upstream.Outcome
		expected batch.Usage
	}{
		"reported":      {upstream.Outcome{Response: response, Usage: batch.Usage{Input: 1, Output: 1}}, batch.Usage{}},
		"no usage":      {upstream.Outcome{Response: response}, batch.Usage{Input: 6, Output: 3}},
		"no output":     {upstream.Outcome{Response: response, Usage: batch.Usage{Input: 1}}, batch.Usage{Output: 3}},
		"rejected":      {upstream.Outcome{Response: result.Response{Status: 429}}, batch.Usage{}},
		"two timeouts":  {upstream.Outcome{UnansweredCount: 2}, batch.Usage{Input: 12, Output: 200}},
		"cut in stream": {upstream.Outcome{UnansweredCount: 1, Usage: batch.Usage{Input: 9}}, batch.Usage{Output: 100}},
		"truncated": {
			upstream.Outcome{Response: response, Incomplete: batch.IncompleteTruncated}, batch.Usage{Input: 6, Output: 100},
		},
	} {
		actual := EstimateResponseUsage(&test.outcome, endpoint.Chat, []byte(body))
		actual.Add(EstimateUnansweredUsage(&test.outcome, endpoint.Chat, []byte(body)))
		if actual != test.expected {
			t.Errorf("%s: got %+v, expected %+v", name, actual, test.expected)
		}
	}
}
