package stream

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol/endpoint"
)

// The standard forms of each endpoint are compared with the official SDKs in e2e/streaming.
func TestChatDeltasOfOtherServersAreMerged(t *testing.T) {
	for name, test := range map[string]struct {
		deltas   []string
		expected string
	}{
		"a split surrogate pair and a repeated role": {
			[]string{`{"role":"assistant","content":"a\ud83d"}`, `{"role":"assistant","content":"\ude00"}`, `{"content":null}`},
			`{"role":"assistant","content":"a😀"}`,
		},
		"a split UTF-8 character": {
			[]string{"{\"content\":\"\xc3\"}", "{\"content\":\"\xa9\"}"}, `{"role":"assistant","content":"é"}`,
		},
		"unknown members": {
			[]string{
				`{"reasoning_content":"a","x":{"y":"1","n":1},"z":[1]}`,
				`{"reasoning_content":"b","x":{"y":"2","n":2},"z":[2]}`,
			},
			`{"role":"assistant","content":null,"reasoning_content":"ab","x":{"y":"12","n":2},"z":[1,2]}`,
		},
		"tool calls without an index": {
			[]string{
				`{"content":"","tool_calls":[{"id":"","function":{"name":"f","arguments":"{"}}]}`,
				`{"tool_calls":[{"function":{"arguments":"}"}},{"id":"","function":{"name":"f","arguments":"[]"}}]}`,
			},
			`{"role":"assistant","content":null,"tool_calls":[{"id":"","function":{"name":"f","arguments":"{}"}},` +
				`{"id":"","function":{"name":"f","arguments":"[]"}}]}`,
		},
		"tool calls with one index and repeated names": {
			[]string{
				`{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{"}}]}`,
				`{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"}"}}]}`,
				`{"tool_calls":[{"index":0,"id":"b","function":{"name":"g","arguments":"[]"}}]}`,
			},
			`{"role":"assistant","content":null,"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}},` +
				`{"id":"b","function":{"name":"g","arguments":"[]"}}]}`,
		},
		"reasoning details that share an index": {
			[]string{
				`{"reasoning_details":[{"index":0,"type":"text","format":"v1","text":"a"}]}`,
				`{"reasoning_details":[{"index":0,"type":"text","format":"v1","text":"b","signature":"s"}]}`,
				`{"reasoning_details":[{"index":0,"type":"encrypted","data":"d"}],"content":"c"}`,
			},
			`{"role":"assistant","content":"c","reasoning_details":[{"index":0,"type":"text","format":"v1","text":"ab",` +
				`"signature":"s"},{"index":0,"type":"encrypted","data":"d"}]}`,
		},
		"content that changes between parts and text": {
			[]string{
				`{"content":""}`, `{"content":[{"type":"thinking","thinking":[{"type":"text","text":"a"}]}]}`,
				`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"b"}]}]}`, `{"content":"c"}`, `{"content":"d"}`,
			},
			`{"role":"assistant","content":[{"type":"thinking","thinking":[{"type":"text","text":"ab"}]},` +
				`{"type":"text","text":"cd"}]}`,
		},
	} {
		var events []string
		for _, delta := range test.deltas {
			events = append(events, encodeDelta(delta))
		}
		body, err := Accumulate(
			endpoint.Chat,
			strings.NewReader(encodeEvents(append(events, stopChunk, "[DONE]")...)),
			maxTestBytes, nil)

		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		assertSameJSON(t, name, gjson.GetBytes(body, "choices.0.message").Raw, test.expected)
	}
}
