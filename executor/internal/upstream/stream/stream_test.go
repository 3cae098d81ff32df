package stream

import (
	"encoding/json/jsontext"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

const maxTestBytes = 1 << 20

func encodeEvents(events ...string) string {
	return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"
}

func encodeDelta(delta string) string { return `{"choices":[{"index":0,"delta":` + delta + `}]}` }

const (
	stopChunk    = `{"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`
	messageStart = `{"type":"message_start","message":{"content":[],"stop_reason":null,` +
		`"usage":{"input_tokens":7,"output_tokens":1}}}`
	toolStart   = `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","input":{}}}`
	toolDelta   = `{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"a\":"}}`
	messageStop = `{"type":"message_stop"}`
)

func encodeMessageDelta(stopReason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + stopReason + `"},"usage":{"output_tokens":3}}`
}

func assertSameJSON(t *testing.T, name, actual, expected string) {
	t.Helper()
	actualValue := jsontext.Value(actual)
	expectedValue := jsontext.Value(expected)
	err := errors.Join(actualValue.Canonicalize(), expectedValue.Canonicalize())
	if err != nil || string(actualValue) != string(expectedValue) {
		t.Errorf("%s: %v\n  actual: %s\nexpected: %s", name, err, actual, expected)
	}
}

type streamCase struct {
	endpoint string
	events   []string
	expected string
}

var finishedStreams = map[string]streamCase{
	"chat with filter chunks and running usage": {
		endpoint.Chat,
		[]string{
			`{"id":"","created":0,"choices":[],"prompt_filter_results":[1]}`,
			`{"id":"a","created":5,"obfuscation":"x","choices":[{"delta":{"content":"b"},"f":{"ok":1}}],"usage":{"n":1}}`,
			`{"id":"","created":0,"choices":[{"finish_reason":"stop","f":{}}],"usage":{"n":2}}`, "[DONE]",
		},
		`{"id":"a","created":5,"object":"chat.completion","prompt_filter_results":[1],"usage":{"n":2},` +
			`"choices":[{"message":{"role":"assistant","content":"b"},"finish_reason":"stop","f":{"ok":1}}]}`,
	},
	"completion without an end marker": {
		endpoint.Completions,
		[]string{
			`{"choices":[{"index":1,"text":"c","finish_reason":"stop"},{"index":0,"text":"a","logprobs":{"tokens":["a"]}}]}`,
			`{"choices":[{"index":0,"text":"b","logprobs":{"tokens":["b"]},"finish_reason":"length"}]}`, `{"usage":{"n":2}}`,
		},
		`{"usage":{"n":2},"choices":[{"index":0,"text":"ab","logprobs":{"tokens":["a","b"]},"finish_reason":"length"},` +
			`{"index":1,"text":"c","finish_reason":"stop"}]}`,
	},
	"message that is truncated in a tool's input": {
		endpoint.Messages,
		[]string{messageStart, `{"type":"ping"}`, toolStart, toolDelta, encodeMessageDelta("max_tokens"), messageStop},
		`{"content":[{"type":"tool_use","input":{}}],"stop_reason":"max_tokens",` +
			`"usage":{"input_tokens":7,"output_tokens":3}}`,
	},
	"response whose last event has no output": {
		endpoint.Responses,
		[]string{
			`{"type":"response.output_item.done","output_index":1,"item":{"id":"b"}}`,
			`{"type":"response.output_item.done","output_index":0,"item":{"id":"a"}}`,
			`{"type":"response.completed","response":{"status":"completed","error":null,"output":[]}}`,
		},
		`{"status":"completed","error":null,"output":[{"id":"a"},{"id":"b"}]}`,
	},
}

func TestFramingDoesNotChangeResponse(t *testing.T) {
	for name, test := range finishedStreams {
		rapid.Check(t, func(r *rapid.T) {
			text := rapid.SampledFrom([]string{"", "\ufeff", ": comment\n\n"}).Draw(r, "prefix")
			for _, data := range test.events {
				text += rapid.SampledFrom([]string{"", "event: x\nid: 1\n", "data:\n\n", ":\n"}).Draw(r, "fields")
				text += rapid.SampledFrom([]string{"data:", "data: "}).Draw(r, "name")
				text += strings.Replace(data, `{`, "{\ndata: ", rapid.IntRange(0, 1).Draw(r, "breaks")) + "\n\n"
			}
			text = text[:len(text)-rapid.IntRange(0, 2).Draw(r, "missingLineEnds")]
			text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r", "\r\n"}).Draw(r, "lineEnd"))
			var readers []io.Reader
			for text != "" {
				size := min(len(text), rapid.IntRange(1, 200).Draw(r, "readSize"))
				readers = append(readers, strings.NewReader(text[:size]))
				text = text[size:]
			}
			body, err := Accumulate(test.endpoint, io.MultiReader(readers...), maxTestBytes, nil)
			if err != nil {
				r.Fatalf("%s: %v", name, err)
			}
			assertSameJSON(t, name, string(body), test.expected)
		})
	}
}

func TestEveryPrefixOfStreamIsFailure(t *testing.T) {
	for name, test := range finishedStreams {
		events := test.events
		if test.endpoint == endpoint.Chat { // it is complete without [DONE]
			events = events[:len(events)-1]
		}
		text := strings.TrimSpace(encodeEvents(events...))
		for size := range len(text) {
			if _, err := Accumulate(
				test.endpoint,
				strings.NewReader(text[:size]),
				maxTestBytes, nil); !errors.Is(
				err,
				ErrEndedEarly,
			) {
				t.Fatalf("%s, first %d bytes: the error is %v", name, size, err)
			}
			broken := io.MultiReader(strings.NewReader(text[:size]), iotest.ErrReader(io.ErrUnexpectedEOF))
			if _, err := Accumulate(test.endpoint, broken, maxTestBytes, nil); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%s, first %d bytes and a read error: the error is %v", name, size, err)
			}
		}
	}
}

func TestInvalidStreamIsFailure(t *testing.T) {
	for _, test := range []struct {
		endpoint string
		events   []string
		expected error
	}{
		{endpoint.Chat, []string{encodeDelta(`{"content":"a"}`), "[DONE]"}, ErrEndedEarly},
		{endpoint.Chat, []string{"[DONE]"}, ErrEndedEarly},
		{endpoint.Chat, []string{`{"choices":[`, stopChunk, "[DONE]"}, ErrMalformed},
		{endpoint.Responses, []string{"[DONE]"}, ErrEndedEarly},
		{endpoint.Messages, []string{messageStart, messageStop}, ErrEndedEarly},
		{endpoint.Messages, []string{messageStart, toolDelta}, ErrMalformed},
		{
			endpoint.Messages,
			[]string{messageStart, toolStart, toolDelta, encodeMessageDelta("tool_use"), messageStop},
			ErrMalformed,
		},
	} {
		_, err := Accumulate(test.endpoint, strings.NewReader(encodeEvents(test.events...)), maxTestBytes, nil)
		if !errors.Is(err, test.expected) {
			t.Errorf("%s: the error is %v, expected %v", test.events, err, test.expected)
		}
	}
}

// endlessReader repeats its text.
type endlessReader struct {
	text   string
	offset int
}

func (r *endlessReader) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.offset%len(r.text):])
	r.offset += n
	return n, nil
}

func TestLimitAppliesToResponseAndNotToStream(t *testing.T) {
	const maxBytes = 1000
	textEvent := encodeEvents(encodeDelta(`{"content":"a"}`))
	body, err := Accumulate(
		endpoint.Chat,
		strings.NewReader(strings.Repeat(textEvent, 800)+encodeEvents(stopChunk, "[DONE]")),
		maxBytes, nil)

	if text := gjson.GetBytes(body, "choices.0.message.content").Str; err != nil || len(text) != 800 {
		t.Errorf("the text has %d bytes, and the error is %v", len(text), err)
	}
	for _, text := range []string{
		textEvent, "a", "data: a\n", encodeEvents(encodeDelta(`{"x":[{}]}`)),
		encodeEvents(`{"choices":[{"logprobs":{"content":[1]}}]}`),
	} {
		if _, err := Accumulate(endpoint.Chat, &endlessReader{text: text}, maxBytes, nil); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%q without end: the error is %v", text, err)
		}
	}
}

func FuzzAccumulate(f *testing.F) {
	for _, test := range finishedStreams {
		f.Add(encodeEvents(test.events...))
	}
	f.Add(
		encodeEvents(
			encodeDelta(`{"content":[{"type":"text","text":"a"}],"tool_calls":[{"index":0,"function":{"name":"f"}}]}`),
			encodeDelta(`{"content":"b"}`),
			stopChunk,
			"[DONE]",
		),
	)
	f.Add("event: error\r\ndata: {\"code\":429}\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, endpointPath := range []string{endpoint.Chat, endpoint.Completions, endpoint.Responses, endpoint.Messages} {
			body, err := Accumulate(endpointPath, strings.NewReader(text), maxTestBytes, nil)
			if !protocol.ParseContainer(string(body)).IsObject() {
				t.Fatalf("%s: the body is %s", endpointPath, body)
			}
			splitBody, splitErr := Accumulate(endpointPath, iotest.OneByteReader(strings.NewReader(text)), maxTestBytes, nil)
			if string(splitBody) != string(body) || (err == nil) != (splitErr == nil) {
				t.Fatalf("%s: one read gives %s, %v; single bytes give %s, %v", endpointPath, body, err, splitBody, splitErr)
			}
		}
	})
}
