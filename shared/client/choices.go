package client

import (
	"cmp"
	"strings"
)

// Choice is one of the outputs that a model generated for a row.
type Choice struct {
	Text         string // without reasoning or tool calls
	FinishReason string // as the upstream gave it, such as "stop" or "max_tokens"
	JSON         JSON   // the element of `choices`, or the whole body of a response without them
}

// choiceFields has the fields of a choice, or of a response that is one choice.
type choiceFields struct {
	Message struct {
		Content JSON `json:"content"`
	} `json:"message"` // of a chat completion
	Text         JSON   `json:"text"`    // of a text completion
	Content      JSON   `json:"content"` // of an Anthropic message
	Output       JSON   `json:"output"`  // of the Responses API
	FinishReason string `json:"finish_reason"`
	StopReason   JSON   `json:"stop_reason"` // vLLM puts a token id here
}

type contentPart struct {
	Type    string `json:"type"`
	Text    JSON   `json:"text"`
	Content JSON   `json:"content"`
}

// Choices returns every choice of a chat or text completion, in the response's
// order. An Anthropic message, or a response of the Responses API, is one choice.
// Any other response has none: read Response.Body.
func (r *Result) Choices() []Choice {
	var body struct {
		Choices []JSON `json:"choices"`
		Content JSON   `json:"content"`
		Output  JSON   `json:"output"`
	}
	if r.Response == nil || decode(r.Response.Body, &body) != nil {
		return nil
	}
	if len(body.Choices) == 0 && (body.Content.Kind() == '[' || body.Output.Kind() == '[') {
		return []Choice{parseChoice(r.Response.Body)}
	}
	var choices []Choice
	for _, encoded := range body.Choices {
		choices = append(choices, parseChoice(encoded))
	}
	return choices
}

// Text returns the text of the first of Choices, or "" if there is none.
func (r *Result) Text() string {
	choices := r.Choices()
	if len(choices) == 0 {
		return ""
	}
	return choices[0].Text
}

// parseChoice returns only the JSON of a choice whose fields have unexpected types.
func parseChoice(encoded JSON) Choice {
	var fields choiceFields
	if decode(encoded, &fields) != nil {
		return Choice{JSON: encoded}
	}
	return Choice{
		Text: cmp.Or(
			extractText(fields.Message.Content), extractText(fields.Content), extractText(fields.Output),
			extractText(fields.Text),
		),
		FinishReason: cmp.Or(fields.FinishReason, extractText(fields.StopReason)),
		JSON:         encoded,
	}
}

// extractText returns a JSON string, or the joined text of a list of content parts.
func extractText(content JSON) string {
	var plain string
	if content.Kind() == '"' && decode(content, &plain) == nil {
		return plain
	}
	var parts []contentPart
	if content.Kind() != '[' || decode(content, &parts) != nil {
		return ""
	}
	var text strings.Builder
	for _, part := range parts {
		switch part.Type {
		case "text", "output_text":
			text.WriteString(extractText(part.Text))
		case "message":
			text.WriteString(extractText(part.Content))
		}
	}
	return text.String()
}
