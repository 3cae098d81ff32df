package panel

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
)

// The maximum size of a text in a list of rows, and in the details of one row.
const (
	maxExcerptBytes = 600
	maxDetailBytes  = 200 << 10
)

const maxShownFields = 100

// requestView is a batch line, formatted for display.
type requestView struct {
	CustomID string `json:"custom_id"`
	Model    string `json:"model"`
	Prompt   string `json:"prompt"`
	JSON     string `json:"json,omitzero"`
}

// rowView is a result and its request, formatted for display.
type rowView struct {
	Row          int                  `json:"row"`
	Request      requestView          `json:"request"`
	Samples      []sampleView         `json:"samples"` // in a list, only one
	SampleCount  int                  `json:"sample_count"`
	Incomplete   batch.IncompleteKind `json:"incomplete"` // of the first incomplete sample
	Error        *errorView           `json:"error"`
	Model        string               `json:"model"` // the model that served the row
	Upstream     string               `json:"upstream"`
	Fallback     bool                 `json:"fallback"`
	Attempts     int64                `json:"attempts"`
	DurationMS   int64                `json:"duration_ms"`
	InputTokens  int64                `json:"input_tokens"`
	OutputTokens int64                `json:"output_tokens"`
	JSON         string               `json:"json,omitzero"`
}

// sampleView is a protocol.Sample with truncated texts.
type sampleView struct {
	Text         string               `json:"text"`
	FinishReason string               `json:"finish_reason"`
	Incomplete   batch.IncompleteKind `json:"incomplete"`
	Extra        string               `json:"extra,omitzero"`
	Fields       [][2]string          `json:"fields,omitzero"` // names and values, if it matches a schema
}

type errorView struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// textFormat shortens the texts of a row.
type textFormat struct {
	maxBytes int
	query    *textQuery // if set, a text starts near its first match
	// omittedPrefix is left out of a prompt that starts with it.
	omittedPrefix string
}

func (f textFormat) apply(text string) string {
	return truncateText(f.query.skipToMatch(text), f.maxBytes)
}

func formatRequest(line rows.Line, format textFormat) requestView {
	return requestView{
		CustomID: gjson.ParseBytes(line.CustomID).Str,
		Model:    truncateText(line.Model, format.maxBytes),
		Prompt:   format.apply(omitPrefix(extractPrompt(line.Body), format.omittedPrefix)),
	}
}

func extractSamples(endpoint string, line export.Line) []protocol.Sample {
	return protocol.ExtractSamples(endpoint, gjson.GetBytes(line.JSON, "response.body"))
}

// parseAnswer returns the JSON in the text of sample.
func parseAnswer(sample protocol.Sample) gjson.Result {
	return protocol.ParseContainer(protocol.ExtractJSON(sample.Text))
}

// buildRowView converts line, whose request is the batch line input.
func buildRowView(endpoint string, input []byte, line export.Line, format textFormat) rowView {
	request := rows.ParseLine(input)
	generation := gjson.GetBytes(line.JSON, "generation")
	samples := extractSamples(endpoint, line)
	view := rowView{
		Row:          line.Row,
		Request:      formatRequest(request, format),
		SampleCount:  len(samples),
		Model:        generation.Get("model").Str,
		Upstream:     generation.Get("upstream").Str,
		Fallback:     generation.Get("fallback").Bool(),
		Attempts:     generation.Get("attempts").Int(),
		DurationMS:   generation.Get("duration_ms").Int(),
		InputTokens:  generation.Get("usage.input_tokens").Int(),
		OutputTokens: generation.Get("usage.output_tokens").Int(),
	}
	firstShown := 0
	if format.query != nil {
		firstShown = max(slices.IndexFunc(samples, func(s protocol.Sample) bool { return format.query.isIn(s.Text) }), 0)
	}
	for index, extracted := range samples {
		view.Incomplete = cmp.Or(view.Incomplete, extracted.Incomplete)
		if index == firstShown || format.maxBytes == maxDetailBytes {
			view.Samples = append(view.Samples, formatSample(extracted, request.CheckSchema && !line.Failed, format))
		}
	}
	if line.Failed {
		cause := parseRowError(line.JSON)
		view.Error = &errorView{Code: truncateText(cause.Code, format.maxBytes), Message: format.apply(cause.Message)}
	}
	return view
}

func formatSample(sample protocol.Sample, hasFields bool, format textFormat) sampleView {
	view := sampleView{
		Text: format.apply(sample.Text), FinishReason: truncateText(sample.FinishReason, format.maxBytes),
		Incomplete: sample.Incomplete, Extra: truncateText(sample.Extra, format.maxBytes),
	}
	if !hasFields {
		return view
	}
	if answer := parseAnswer(sample); answer.IsObject() {
		for name, value := range answer.ForEach {
			text := format.apply(formatFieldValue(value))
			view.Fields = append(view.Fields, [2]string{truncateText(name.Str, format.maxBytes), text})
			if len(view.Fields) == maxShownFields {
				break
			}
		}
	}
	return view
}

// parseRowError returns the error of a failed row, as it appears in the batch's error summary.
func parseRowError(line []byte) result.Error {
	if cause := gjson.GetBytes(line, "error"); cause.IsObject() {
		return result.Error{Code: cause.Get("code").Str, Message: cause.Get("message").Str}
	}
	response := gjson.GetBytes(line, "response")
	status := int(response.Get("status_code").Int())
	envelope := protocol.ConvertError(protocol.OpenAI, status, []byte(response.Get("body").Raw), "")
	code := cmp.Or(gjson.GetBytes(envelope, "error.code").Str, "http_"+strconv.Itoa(status))
	return result.Error{Code: code, Message: gjson.GetBytes(envelope, "error.message").Str}
}

// extractPrompt returns the text of the last user message in a request body.
func extractPrompt(body []byte) string {
	for _, field := range gjson.GetManyBytes(body, "messages", "input", "prompt") {
		if contents := field.Get(`#(role=="user")#.content`).Array(); field.IsArray() && len(contents) > 0 {
			return extractText(contents[len(contents)-1])
		}
		if field.Exists() {
			return extractText(field)
		}
	}
	return ""
}

// extractText substitutes the type's name for each part that is not text, such as an image.
func extractText(content gjson.Result) string {
	switch {
	case content.IsArray() && content.Get("0").Type != gjson.Number:
		var parts []string
		for _, part := range content.Array() {
			parts = append(parts, extractText(part))
		}
		return strings.Join(parts, "\n")
	case content.IsObject() && content.Get("text").Exists():
		return content.Get("text").String()
	case content.IsObject() && content.Get("type").Exists():
		return "[" + content.Get("type").String() + "]"
	}
	return content.String()
}

func formatJSON(value []byte) string {
	return truncateText(string(pretty.Pretty(value)), maxDetailBytes)
}

// truncateText returns a copy, so that a page does not retain whole rows in memory.
func truncateText(text string, maxBytes int) string {
	if len(text) > maxBytes {
		text = text[:maxBytes] + "…"
	}
	return strings.Clone(strings.ToValidUTF8(text, ""))
}
