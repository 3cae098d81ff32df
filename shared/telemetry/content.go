package telemetry

import (
	"cmp"
	"encoding/json/v2"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
)

// maxContentBytes bounds the prompt and, separately, the response text in a span.
const maxContentBytes = 16 << 10

// message is a message as the GenAI semantic conventions define it.
type message struct {
	Role         string        `json:"role"`
	Parts        []messagePart `json:"parts"`
	FinishReason string        `json:"finish_reason,omitzero"`
}

type messagePart struct {
	Type    string `json:"type"`
	Content string `json:"content"`
}

// transcript collects the text of a request or response of any endpoint. It omits images,
// audio and tool calls.
type transcript struct {
	messages  []message
	byteCount int
}

// addText adds the text in value: a string, a message, a content part, a choice or an array of
// those.
func (t *transcript) addText(role string, value gjson.Result) {
	switch {
	case t.byteCount >= maxContentBytes:
	case value.IsArray():
		for _, item := range value.ForEach {
			t.addText(role, item)
		}
	case value.IsObject():
		for _, name := range [...]string{"message", "content", "text"} {
			t.addText(cmp.Or(value.Get("role").Str, role), value.Get(name))
		}
	case value.Str != "":
		const messageOverheadBytes = 64
		text := truncateUTF8(value.Str, maxContentBytes-t.byteCount)
		role := truncateUTF8(role, messageOverheadBytes)
		t.byteCount += len(text) + messageOverheadBytes
		t.messages = append(t.messages, message{Role: role, Parts: []messagePart{{Type: "text", Content: text}}})
	}
}

func (t *transcript) appendAttribute(key attribute.Key, attributes []attribute.KeyValue) []attribute.KeyValue {
	if len(t.messages) == 0 {
		return attributes
	}
	encoded, _ := json.Marshal(t.messages) // truncateUTF8 made every string valid
	return append(attributes, key.String(string(encoded)))
}

func appendContentAttributes(attributes []attribute.KeyValue, o *Outcome) []attribute.KeyValue {
	var prompt, response transcript
	for _, name := range [...]string{"system", "instructions"} {
		prompt.addText("system", gjson.GetBytes(o.Row.Body, name))
	}
	for _, name := range [...]string{"messages", "input", "prompt"} {
		prompt.addText("user", gjson.GetBytes(o.Row.Body, name))
	}
	for _, name := range [...]string{"choices", "content", "output"} {
		response.addText("assistant", gjson.GetBytes(o.ResponseBody, name))
	}
	reason := truncateUTF8(gjson.GetBytes(o.ResponseBody, getFinishReasonPath(o.Row.URL)).Str, maxNameBytes)
	for i := range response.messages {
		response.messages[i].FinishReason = reason
	}
	attributes = prompt.appendAttribute(semconv.GenAIInputMessagesKey, attributes)
	return response.appendAttribute(semconv.GenAIOutputMessagesKey, attributes)
}
