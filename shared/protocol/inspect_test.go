package protocol_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

const unfinished batch.IncompleteKind = "unfinished"

func chatBody(message, finishReason string) string {
	return fmt.Sprintf(`{"choices":[{"message":%s,"finish_reason":%s}]}`, message, finishReason)
}

func messageBody(content, stopReason string) string {
	return fmt.Sprintf(`{"type":"message","content":[%s],"stop_reason":%s}`, content, stopReason)
}

func responsesBody(status, item string) string {
	return fmt.Sprintf(`{"status":%s,"error":null,"output":[%s]}`, status, item)
}

const (
	textMessage = `{"content":"Hi"}`
	textBlock   = `{"type":"text","text":"Hi"}`
	textItem    = `{"type":"message","content":[{"type":"output_text","text":"Hi"}]}`
)

var inspectCases = []struct {
	endpointPath, body string
	expected           batch.IncompleteKind
}{
	{endpoint.Chat, chatBody(textMessage, `"stop"`), batch.IncompleteNone},
	{endpoint.Chat, chatBody(textMessage, `"STOP"`), batch.IncompleteNone},
	{endpoint.Chat, chatBody(textMessage, `"eos_token"`), batch.IncompleteNone},
	{endpoint.Chat, chatBody(textMessage, `"stop_sequence"`), batch.IncompleteNone},
	{endpoint.Chat, chatBody(textMessage, `null`), batch.IncompleteNone},
	{endpoint.Chat, chatBody(`{"content":"abort: error"}`, `"stop"`), batch.IncompleteNone},
	{endpoint.Chat, chatBody(`{"content":null,"tool_calls":[{"id":"a"}]}`, `"tool_calls"`), batch.IncompleteNone},
	{endpoint.Chat, chatBody(`{"content":null,"audio":{"id":"a"}}`, `"stop"`), batch.IncompleteNone},
	{endpoint.Chat, chatBody(`{"content":[{"type":"thinking"},`+textBlock+`]}`, `"stop"`), batch.IncompleteNone},
	{endpoint.Chat, `{"error":{ },"choices":[{"error":null,"message":{"content":"Hi"}}]}`, batch.IncompleteNone},
	{endpoint.Chat, chatBody(textMessage, `"length"`), batch.IncompleteTruncated},
	{endpoint.Chat, chatBody(`{"content":"","reasoning_content":"So"}`, `"length"`), batch.IncompleteTruncated},
	{endpoint.Chat, `{"choices":[{"finish_reason":"length"}]}`, batch.IncompleteTruncated},
	{endpoint.Chat, chatBody(textMessage, `"model_length"`), batch.IncompleteTruncated},
	{endpoint.Chat, chatBody(textMessage, `"repetition"`), batch.IncompleteTruncated},
	{endpoint.Chat, chatBody(textMessage, `"unlisted_reason"`), batch.IncompleteTruncated},
	{endpoint.Chat, chatBody(`{"content":" \n","tool_calls":[]}`, `"stop"`), batch.IncompleteEmpty},
	{endpoint.Chat, chatBody(`{"content":null,"reasoning":"So"}`, `"stop"`), batch.IncompleteEmpty},
	{endpoint.Chat, chatBody(`{"content":null,"refusal":"No."}`, `"stop"`), batch.IncompleteRefused},
	{endpoint.Chat, `{"choices":[{"finish_reason":"content_filter"}]}`, batch.IncompleteFiltered},
	{endpoint.Chat, chatBody(textMessage, `"content_filter: RECITATION"`), batch.IncompleteFiltered},
	{endpoint.Chat, chatBody(textMessage, `"abort"`), unfinished},
	{endpoint.Chat, chatBody(textMessage, `"error"`), unfinished},
	{endpoint.Chat, chatBody(textMessage, `"insufficient_system_resource"`), unfinished},
	{endpoint.Chat, chatBody(textMessage, `"Engine_Shutdown"`), unfinished},
	{endpoint.Chat, chatBody(`{"content":""}`, `null`), unfinished},
	{endpoint.Chat, chatBody(`{"content":""}`, `"unlisted_reason"`), unfinished},
	{endpoint.Chat, chatBody(`null`, `"stop"`), unfinished},
	{endpoint.Chat, `{"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}`, unfinished},
	{endpoint.Chat, `{"choices":[{"message":{"content":"Hi"},"error":{"code":502}}]}`, unfinished},
	{endpoint.Chat, `{"choices":[{"message":{"content":"Hi"}},{"message":{},"finish_reason":"abort"}]}`, unfinished},
	{endpoint.Chat, `{"choices":[{"message":{"content":"Hi"}},{"finish_reason":"length"}]}`, batch.IncompleteTruncated},
	{endpoint.Chat, `{"choices":[null]}`, unfinished},
	{endpoint.Chat, `{"choices":[]}`, unfinished},
	{endpoint.Chat, `{"choices":[{"message":{"content":"Hi"},"finish_reason":{"type":"abort"}}]}`, unfinished},
	{endpoint.Chat, `{"choices":[{"message":{"content":"Hi"},"finish_reason":{"type":"stop"}}]}`, batch.IncompleteNone},
	{endpoint.Chat, `{"choices":[{"message":{"content":"Hi"},"finish_reason":499}]}`, batch.IncompleteTruncated},
	{endpoint.Chat, `{"error":[{"message":"failed"}],"choices":[{"message":{"content":"Hi"}}]}`, unfinished},
	{endpoint.Chat, `{"error":true,"choices":[{"message":{"content":"Hi"}}]}`, unfinished},
	{endpoint.Chat, `{"error":502,"choices":[{"message":{"content":"Hi"}}]}`, unfinished},
	{endpoint.Chat, `{"object":"error","choices":[{"message":{"content":"Hi"}}]}`, unfinished},
	{endpoint.Chat, `{"error":false,"choices":[{"error":[],"message":{"content":"Hi"}}]}`, batch.IncompleteNone},
	{endpoint.Chat, `{"error":0,"choices":[{"message":{"content":"Hi"}}]}`, batch.IncompleteNone},

	{endpoint.Completions, `{"choices":[{"text":"Hi","finish_reason":"stop"}]}`, batch.IncompleteNone},
	{endpoint.Completions, `{"choices":[{"text":"","finish_reason":"stop"}]}`, batch.IncompleteEmpty},
	{endpoint.Completions, `{"choices":[{"text":"Hi","finish_reason":"abort"}]}`, unfinished},
	{endpoint.Completions, chatBody(textMessage, `"stop"`), unfinished},

	{endpoint.Messages, messageBody(textBlock, `"end_turn"`), batch.IncompleteNone},
	{endpoint.Messages, messageBody(`{"type":"tool_use"}`, `"tool_use"`), batch.IncompleteNone},
	{endpoint.Messages, messageBody(textBlock, `"max_tokens"`), batch.IncompleteTruncated},
	{endpoint.Messages, messageBody(textBlock, `"model_context_window_exceeded"`), batch.IncompleteTruncated},
	{endpoint.Messages, messageBody(textBlock, `"pause_turn"`), batch.IncompleteTruncated},
	{endpoint.Messages, messageBody(``, `"end_turn"`), batch.IncompleteEmpty},
	{endpoint.Messages, messageBody(``, `"refusal"`), batch.IncompleteRefused},
	{endpoint.Messages, messageBody(textBlock, `null`), unfinished},

	{endpoint.Responses, responsesBody(`"completed"`, textItem), batch.IncompleteNone},
	{endpoint.Responses, responsesBody(`"completed"`, `{"type":"function_call"}`), batch.IncompleteNone},
	{endpoint.Responses, responsesBody(`"completed"`, `{"type":"reasoning"}`), batch.IncompleteEmpty},
	{
		endpoint.Responses,
		responsesBody(`"completed"`, `{"type":"message","content":[{"type":"refusal"}]}`),
		batch.IncompleteRefused,
	},
	{endpoint.Responses, responsesBody(`"incomplete"`, ``), batch.IncompleteTruncated},
	{
		endpoint.Responses,
		responsesBody(`"incomplete","incomplete_details":{"reason":"content_filter"}`, ``),
		batch.IncompleteFiltered,
	},
	{endpoint.Responses, responsesBody(`"cancelled"`, textItem), unfinished},
	{endpoint.Responses, responsesBody(`"failed"`, textItem), unfinished},
	{endpoint.Responses, responsesBody(`"queued"`, ``), unfinished},

	{endpoint.Embeddings, `{"data":[{"embedding":[-1e-3,2]}]}`, batch.IncompleteNone},
	{endpoint.Embeddings, `{"data":[{"embedding":"AAAA"}]}`, batch.IncompleteNone},
	{endpoint.Embeddings, `{"data":[{"embedding":[1]},{"embedding":[ ]}]}`, unfinished},
	{endpoint.Embeddings, `{"data":[{"embedding":[0.5,null]}]}`, unfinished},
	{endpoint.Embeddings, `{"data":[]}`, unfinished},
	{endpoint.Moderations, `{"results":[{"flagged":false}]}`, batch.IncompleteNone},
	{endpoint.Moderations, `{"results":[{}]}`, unfinished},
	{endpoint.Images, `{"data":[{"url":"https://example.com/a.png"}]}`, batch.IncompleteNone},
	{endpoint.Images, `{"data":[{"b64_json":null}]}`, unfinished},
}

var allEndpoints = []string{
	endpoint.Chat, endpoint.Completions, endpoint.Messages, endpoint.Responses,
	endpoint.Embeddings, endpoint.Moderations, endpoint.Images,
}

func TestInspectClassifiesResponses(t *testing.T) {
	for _, c := range inspectCases {
		kind, err := protocol.Inspect(c.endpointPath, []byte(c.body))
		if errors.Is(err, protocol.ErrUnfinished) {
			kind = unfinished
		}
		if kind != c.expected {
			t.Errorf("Inspect(%s, %s) = %q, %v; expected %q", c.endpointPath, c.body, kind, err, c.expected)
		}
	}
}

func TestInspectRequiresThePayloadOnEveryEndpoint(t *testing.T) {
	bodies := []string{
		`{}`, `[]`, `"ok"`, `{"object":"error"}`, `{"Output":{"__type":"UnknownOperationException"}}`,
		`{"choices":null,"data":null,"output":null,"content":null,"results":null}`,
	}
	for _, endpointPath := range allEndpoints {
		for _, body := range bodies {
			if _, err := protocol.Inspect(endpointPath, []byte(body)); !errors.Is(err, protocol.ErrUnfinished) {
				t.Errorf("Inspect(%s, %s) returned %v, expected ErrUnfinished", endpointPath, body, err)
			}
		}
	}
}

// FuzzInspect checks that an error member makes any response unfinished.
func FuzzInspect(f *testing.F) {
	for _, c := range inspectCases {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, endpointPath := range allEndpoints {
			kind, err := protocol.Inspect(endpointPath, []byte(body))
			if err != nil && (kind != batch.IncompleteNone || !errors.Is(err, protocol.ErrUnfinished)) {
				t.Fatalf("Inspect(%s, %s) = %q, %v", endpointPath, body, kind, err)
			}
			if err != nil || !gjson.Valid(body) || body[0] != '{' {
				continue
			}
			withError := `{"error":{"code":429},` + body[1:]
			if _, err := protocol.Inspect(endpointPath, []byte(withError)); err == nil {
				t.Fatalf("Inspect(%s, %s) reported a finished response", endpointPath, withError)
			}
		}
	})
}
