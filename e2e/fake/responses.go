package fake

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// responseFields holds the values of a successful response.
type responseFields struct {
	id, model, text                         string
	inputRows                               []string
	embed                                   func(row string) string
	isTruncated                             bool
	inputTokens, cachedTokens, outputTokens int
}

// ID is the "id" of every successful body for a row with a Tag, whatever the
// endpoint. It shows that a result belongs to its row.
func ID(row string) string { return "fake-" + row }

type bodyEncoder func(body []byte, f responseFields) []byte

// selectEncoder selects by the path's suffix, which Azure's paths share with OpenAI's. It returns nil for an
// unknown path.
func selectEncoder(path string) bodyEncoder {
	switch {
	case strings.HasSuffix(path, "/chat/completions"):
		return appendChatCompletion
	case strings.HasSuffix(path, "/completions"):
		return appendCompletion
	case strings.HasSuffix(path, "/responses"):
		return appendResponse
	case strings.HasSuffix(path, "/embeddings"):
		return appendEmbedding
	case strings.HasSuffix(path, "/moderations"):
		return appendModeration
	case strings.HasSuffix(path, "/images/generations"):
		return appendImage
	case strings.HasSuffix(path, "/v1/messages"):
		return appendMessage
	}
	return nil
}

func (r Reply) appendBody(body []byte, encode bodyEncoder, call Call, cached bool) []byte {
	switch {
	case r.Body != "":
		body = append(body, r.Body...)
	case r.isSuccess():
		f := responseFields{
			id:          "untagged",
			model:       call.Model,
			text:        r.Text,
			embed:       r.Embed,
			isTruncated: r.Truncated,
			inputTokens: countTokens(call.Prompt),
		}
		f.inputRows = call.InputRows
		if call.isTagged {
			f.id = ID(call.Row)
		}
		if f.text == "" {
			f.text = ExpectedText(call.Row)
		}
		f.outputTokens = countTokens(f.text)
		if cached {
			f.cachedTokens = f.inputTokens / 2
		}
		body = encode(body, f)
	case strings.HasSuffix(call.Path, "/v1/messages"):
		body = appendTemplate(
			body,
			`{"type":"error","error":{"type":"api_error","message":$},"request_id":null}`,
			http.StatusText(r.Status),
		)
	default:
		body = append(body, Error(r.Status, "fake_error", http.StatusText(r.Status)).Body...)
	}
	var indented bytes.Buffer
	if r.Pretty && json.Indent(&indented, body, "", "  ") == nil {
		return append(bytes.ReplaceAll(indented.Bytes(), []byte("\n"), []byte("\r\n")), "\r\n"...)
	}
	return body
}

func countTokens(text string) int { return len(text)/4 + 1 }

func (f responseFields) selectFinishReason(completeReason, truncatedReason string) string {
	if f.isTruncated {
		return truncatedReason
	}
	return completeReason
}

func appendChatCompletion(body []byte, f responseFields) []byte {
	return appendTemplate(
		body,
		`{"id":$,"object":"chat.completion","created":1767225600,"model":$,`+
			`"choices":[{"index":0,"message":{"role":"assistant","content":$,"refusal":null},`+
			`"logprobs":null,"finish_reason":$}],`+
			`"usage":{"prompt_tokens":$,"completion_tokens":$,"total_tokens":$,`+
			`"prompt_tokens_details":{"cached_tokens":$},"completion_tokens_details":{"reasoning_tokens":1}}}`,
		f.id,
		f.model,
		f.text,
		f.selectFinishReason("stop", "length"),
		f.inputTokens,
		f.outputTokens,
		f.inputTokens+f.outputTokens,
		f.cachedTokens,
	)
}

func appendCompletion(body []byte, f responseFields) []byte {
	return appendTemplate(
		body,
		`{"id":$,"object":"text_completion","created":1767225600,"model":$,`+
			`"choices":[{"index":0,"text":$,"logprobs":null,"finish_reason":$}],`+
			`"usage":{"prompt_tokens":$,"completion_tokens":$,"total_tokens":$}}`,
		f.id,
		f.model,
		f.text,
		f.selectFinishReason("stop", "length"),
		f.inputTokens,
		f.outputTokens,
		f.inputTokens+f.outputTokens,
	)
}

func appendResponse(body []byte, f responseFields) []byte {
	status := f.selectFinishReason("completed", "incomplete")
	return appendTemplate(body, `{"id":$,"object":"response","created_at":1767225600,"model":$,"status":$,"error":null,`+
		`"output":[{"id":"msg_1","type":"message","role":"assistant","status":$,`+
		`"content":[{"type":"output_text","text":$,"annotations":[]}]}],`+
		`"usage":{"input_tokens":$,"output_tokens":$,"total_tokens":$,`+
		`"input_tokens_details":{"cached_tokens":$},"output_tokens_details":{"reasoning_tokens":1}}}`,
		f.id, f.model, status, status, f.text, f.inputTokens, f.outputTokens, f.inputTokens+f.outputTokens, f.cachedTokens)
}

func appendEmbedding(body []byte, f responseFields) []byte {
	f.inputTokens *= len(f.inputRows)
	body = appendTemplate(body, `{"id":$,"object":"list","model":$,"data":[`, f.id, f.model)
	for index, row := range f.inputRows {
		vector := rawJSON("[0.0023064255,-0.009327292,1e-7]")
		if f.embed != nil {
			vector = rawJSON(f.embed(row))
		}
		body = appendTemplate(body, `{"object":"embedding","index":$,"embedding":$},`, index, vector)
	}
	return appendTemplate(
		body[:len(body)-1],
		`],"usage":{"prompt_tokens":$,"total_tokens":$}}`,
		f.inputTokens,
		f.inputTokens,
	)
}

func appendModeration(body []byte, f responseFields) []byte {
	return appendTemplate(body, `{"id":$,"model":$,`+
		`"results":[{"flagged":false,"categories":{"violence":false},"category_scores":{"violence":0.0001}}]}`, f.id, f.model)
}

func appendImage(body []byte, f responseFields) []byte {
	return appendTemplate(body, `{"id":$,"created":1767225600,"data":[{"b64_json":"iVBORw0KGgo="}],`+
		`"usage":{"input_tokens":$,"output_tokens":$,"total_tokens":$}}`,
		f.id, f.inputTokens, f.outputTokens, f.inputTokens+f.outputTokens)
}

func appendMessage(body []byte, f responseFields) []byte {
	return appendTemplate(
		body,
		`{"id":$,"type":"message","role":"assistant","model":$,`+
			`"content":[{"type":"text","text":$,"citations":null}],"stop_reason":$,"stop_sequence":null,`+
			`"usage":{"input_tokens":$,"cache_read_input_tokens":$,"cache_creation_input_tokens":0,"output_tokens":$}}`,
		f.id,
		f.model,
		f.text,
		f.selectFinishReason("end_turn", "max_tokens"),
		f.inputTokens-f.cachedTokens,
		f.cachedTokens,
		f.outputTokens,
	)
}

type rawJSON string

// appendTemplate replaces each $ in template with a string, an int or rawJSON. Unlike encoding/json it leaves
// U+2028 and U+2029 unescaped, as Python servers do.
func appendTemplate(body []byte, template string, values ...any) []byte {
	for _, value := range values {
		var before string
		before, template, _ = strings.Cut(template, "$")
		body = append(body, before...)
		switch value := value.(type) {
		case int:
			body = strconv.AppendInt(body, int64(value), 10)
		case rawJSON:
			body = append(body, value...)
		case string:
			body = appendString(body, value)
		}
	}
	return append(body, template...)
}

func appendString(body []byte, text string) []byte {
	const hex = "0123456789abcdef"
	body = append(body, '"')
	for _, c := range []byte(text) {
		switch {
		case c == '"' || c == '\\':
			body = append(body, '\\', c)
		case c < ' ':
			body = append(body, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			body = append(body, c)
		}
	}
	return append(body, '"')
}
