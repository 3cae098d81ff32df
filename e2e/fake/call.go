package fake

import (
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Call is one request as the upstream received it.
type Call struct {
	// Row names the row: the id in the prompt's Tag, else the whole prompt.
	Row string
	// InputRows names each input of an embeddings call likewise. The last is Row.
	InputRows []string
	// Attempt counts the calls for this Row, and Number all calls. Both start at 1.
	Attempt, Number int
	// Prompt is the text of the last message, or the body's input or prompt.
	Prompt string
	Model  string
	// Path includes the query.
	Path       string
	Header     http.Header
	Body       string
	ReceivedAt time.Time
	// IsControl is true for Barge's control request. It has the Number of the next call, and only Stats.Controls
	// counts it.
	IsControl bool

	isTagged bool
}

// Tag marks a prompt as belonging to a row, since a custom_id never reaches an upstream. It may be anywhere in the
// prompt.
func Tag(row string) string { return "[[" + row + "]]" }

func parseCall(r *http.Request, body string) Call {
	call := Call{Path: r.RequestURI, Header: r.Header, Body: body, ReceivedAt: time.Now()}
	gjson.Parse(body).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "model":
			call.Model = value.Str
		case "messages", "input", "prompt":
			call.Prompt = extractLastText(value)
		}
		return true
	})
	call.IsControl = call.Prompt == "Say OK." || call.Prompt == "OK"
	call.Row, call.isTagged = findRow(call.Prompt)
	if strings.HasSuffix(r.URL.Path, "/embeddings") {
		inputs := gjson.Get(body, "input").Array()
		if len(inputs) == 0 || inputs[0].Type == gjson.Number { // an array of token IDs is one input
			inputs = []gjson.Result{{}}
		}
		for _, input := range inputs {
			row, _ := findRow(input.Str)
			call.InputRows = append(call.InputRows, row)
		}
		call.isTagged = call.isTagged && len(inputs) == 1
	}
	return call
}

func findRow(prompt string) (row string, isTagged bool) {
	_, rest, _ := strings.Cut(prompt, "[[")
	if row, _, isTagged = strings.Cut(rest, "]]"); isTagged {
		return row, true
	}
	return prompt, false
}

// extractLastText descends through lists, messages and content parts to their last string.
func extractLastText(value gjson.Result) string {
	switch {
	case value.IsArray():
		var last gjson.Result
		value.ForEach(func(_, item gjson.Result) bool {
			last = item
			return true
		})
		return extractLastText(last)
	case value.IsObject():
		if content := value.Get("content"); content.Exists() {
			return extractLastText(content)
		}
		return value.Get("text").Str
	}
	return value.Str
}

// documentBytes is the length of the prefix of the first message that identifies a document.
const documentBytes = 256

func (c Call) documentKey() string {
	text := extractLastText(gjson.Get(c.Body, "messages.0"))
	return text[:min(len(text), documentBytes)]
}
