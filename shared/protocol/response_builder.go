package protocol

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol/endpoint"
)

// BuildResponse is the inverse of ExtractSamples: it returns the minimal
// response body of endpointPath that holds samples. It returns nil if a
// sample has no payload or has invalid JSON, as after a spreadsheet shortened a cell.
func BuildResponse(endpointPath string, samples []Sample) []byte {
	if len(samples) == 0 || slices.ContainsFunc(samples, isInvalidSample) {
		return nil
	}
	first := samples[0]
	switch endpointPath {
	case endpoint.Messages:
		return buildMessage(first)
	case endpoint.Responses:
		return buildResponsesBody(first)
	case endpoint.Embeddings:
		return buildList("data", `{"embedding":%s}`, first.Text)
	case endpoint.Score:
		return buildList("data", "%s", first.Text)
	case endpoint.Moderations, endpoint.Rerank:
		return buildList("results", "%s", first.Text)
	case endpoint.Images, endpoint.ImageEdits:
		return buildImages(samples)
	}
	choices := make([]string, len(samples))
	for index, sample := range samples {
		choices[index] = buildChoice(endpointPath, index, sample)
	}
	return fmt.Appendf(nil, `{"choices":%s}`, encodeArray(choices))
}

func isInvalidSample(sample Sample) bool {
	return sample == Sample{} || sample.Extra != "" && !ParseContainer(sample.Extra).IsObject()
}

func buildChoice(endpointPath string, index int, sample Sample) string {
	extra := ParseContainer(sample.Extra)
	choice := memberList{`"index":` + strconv.Itoa(index)}
	if endpointPath == endpoint.Completions {
		choice = append(choice, `"text":`+Quote(sample.Text))
	} else {
		choice.add("message", buildChatMessage(sample, extra))
	}
	choice = append(choice, `"finish_reason":`+Quote(sample.FinishReason))
	for name, value := range extra.ForEach {
		if slices.Contains(choiceMembers, name.Str) {
			choice.add(name.Str, value.Raw)
		}
	}
	return choice.encode()
}

func buildChatMessage(sample Sample, extra gjson.Result) string {
	text := Quote(sample.Text)
	content := extra.Get("content").Raw
	var others memberList
	switch {
	case sample.FinishReason == "refusal":
		others = append(others, `"refusal":`+text)
	case sample.Text != "" && sample.Text == extra.Get("tool_calls").Raw: // the sample has no text of its own
	case sample.Extra == "" && sample.FinishReason == "tool_calls" && ParseContainer(sample.Text).IsArray():
		others.add("tool_calls", ParseContainer(sample.Text).Raw) // from a CSV file without the column for Extra
	case content != "":
		content = appendItem(extra.Get("content"), encodeTextPart("text", sample.Text))
	default:
		content = text
	}
	if content == "" {
		content = "null"
	}
	others.addAllExcept(extra, append([]string{"role", "content", "refusal"}, choiceMembers...)...)
	return append(memberList{`"role":"assistant"`, `"content":` + content}, others...).encode()
}

func buildMessage(sample Sample) []byte {
	blocks := ParseContainer(sample.Extra).Get("content")
	content := blocks.Raw
	if content == "" || sample.Text != rawUnlessEmpty(blocks.Get(toolUseQuery)) {
		content = appendItem(blocks, encodeTextPart("text", sample.Text))
	}
	return fmt.Appendf(nil, `{"type":"message","role":"assistant","content":%s,"stop_reason":%s}`,
		content, Quote(sample.FinishReason))
}

func buildResponsesBody(sample Sample) []byte {
	part := encodeTextPart("output_text", sample.Text)
	status := Quote(sample.FinishReason)
	switch sample.FinishReason {
	case "completed", "incomplete", "failed", "cancelled", "queued", "in_progress":
	case "":
		status = "null"
	case "refusal":
		part = fmt.Sprintf(`{"type":"refusal","refusal":%s}`, Quote(sample.Text))
		status = `"completed"`
	default:
		status = fmt.Sprintf(`"incomplete","incomplete_details":{"reason":%s}`, status)
	}
	items := ParseContainer(sample.Extra).Get("output")
	output := items.Raw
	if output == "" || sample.FinishReason == "refusal" || sample.Text != rawUnlessEmpty(items.Get(functionCallQuery)) {
		output = appendItem(items, encodeOutputMessage("["+part+"]"))
	}
	return fmt.Appendf(nil, `{"status":%s,"output":%s}`, status, output)
}

func buildImages(samples []Sample) []byte {
	var images []string
	for _, sample := range samples {
		// A CSV file without a line for each sample has all images of a row in one cell, as an array.
		values := ParseContainer(sample.Text).Array()
		if len(values) == 0 {
			values = append(values, gjson.Result{Str: sample.Text})
		}
		for _, value := range values {
			if value.Str == "" {
				return nil
			}
			name := "b64_json"
			if strings.Contains(value.Str, ":") { // which base64 lacks
				name = "url"
			}
			var image memberList
			image.add(name, Quote(value.Str))
			image.addAllExcept(ParseContainer(sample.Extra), name)
			images = append(images, image.encode())
		}
	}
	return fmt.Appendf(nil, `{"data":%s}`, encodeArray(images))
}

// buildList reverses unwrapSingleItem, and writes each item with itemFormat.
func buildList(name, itemFormat, text string) []byte {
	var items []string
	value := ParseContainer(text)
	switch {
	case text == "" || !value.Exists() && strings.ContainsAny(text, "[{"):
		return nil
	case !value.Exists():
		items = append(items, fmt.Sprintf(itemFormat, Quote(text)))
	case value.IsObject() || value.Get("0").Type == gjson.Number:
		items = append(items, fmt.Sprintf(itemFormat, value.Raw))
	default:
		for _, item := range value.Array() {
			items = append(items, fmt.Sprintf(itemFormat, item.Raw))
		}
	}
	return fmt.Appendf(nil, `{%q:%s}`, name, encodeArray(items))
}
