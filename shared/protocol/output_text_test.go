package protocol

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol/endpoint"
)

func TestExtractSamplesReturnsTextAndFinishReason(t *testing.T) {
	for _, c := range []struct{ endpointPath, body, text, finishReason string }{
		{endpoint.Chat, `{"choices":[{"message":{"content":"a\nb"},"finish_reason":"stop"},{}]}`, "a\nb", "stop"},
		{
			endpoint.Chat, `{"choices":[{"message":{"content":[{"type":"thinking","text":"x"},{"type":"text","text":"a"}]}}]}`,
			"a", "",
		},
		{
			endpoint.Chat, `{"choices":[{"message":{"content":null,"tool_calls":[{"id":"1"}]},"finish_reason":"tool_calls"}]}`,
			`[{"id":"1"}]`, "tool_calls",
		},
		{endpoint.Chat, `{"choices":[{"message":{"content":"","tool_calls":[]},"finish_reason":"length"}]}`, "", "length"},
		{endpoint.Chat, `{"choices":[{"message":{"refusal":"No"},"finish_reason":"stop"}]}`, "No", "refusal"},
		{endpoint.Chat, `"Bad gateway"`, "", ""},
		{endpoint.Completions, `{"choices":[{"text":"a","finish_reason":"length"}]}`, "a", "length"},
		{endpoint.Responses, `{"status":"completed","output":[{"type":"reasoning","content":[{"type":"text","text":"x"}]},
			{"type":"message","content":[{"type":"output_text","text":"a"},{"type":"output_text","text":"b"}]}]}`, "ab",
			"completed"},
		{
			endpoint.Responses, `{"status":"completed","output":[{"type":"message","content":[{"type":"refusal",` +
				`"refusal":"No"}]}]}`, "No", "refusal",
		},
		{
			endpoint.Responses, `{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[]}`, "",
			"max_output_tokens",
		},
		{endpoint.Embeddings, `{"data":[{"embedding":[0.10,-1]}]}`, "[0.10,-1]", ""},
		{endpoint.Embeddings, `{"data":[{"embedding":[1]},{"embedding":[2]}]}`, "[[1],[2]]", ""},
		{endpoint.Embeddings, `{"data":[{"embedding":"+AAA"}]}`, "+AAA", ""},
		{endpoint.Completions, `{"choices":[{"text":"- a list"}]}`, "- a list", ""},
		{endpoint.Images, `{"data":[{"b64_json":"A"},{"b64_json":"B"}]}`, "A", ""},
		{endpoint.Moderations, `{"results":[{"flagged":true}]}`, `{"flagged":true}`, ""},
		{endpoint.Images, `{"data":[{"url":"https://example.com/a.png"}]}`, "https://example.com/a.png", ""},
		{endpoint.Images, `{"data":[{"url":null,"b64_json":"AAAA"}]}`, "AAAA", ""},
		{
			endpoint.Messages, `{"content":[{"type":"thinking","thinking":"x"},{"type":"text","text":"a"}],` +
				`"stop_reason":"end_turn"}`, "a", "end_turn",
		},
		{
			endpoint.Messages, `{"content":[{"type":"tool_use"}],"stop_reason":"tool_use"}`, `[{"type":"tool_use"}]`, "tool_use",
		},
	} {
		first := ExtractSamples(c.endpointPath, gjson.Parse(c.body))[0]
		if first.Text != c.text || first.FinishReason != c.finishReason {
			t.Errorf("%s: Text is %q and FinishReason is %q", c.body, first.Text, first.FinishReason)
		}
	}
}
