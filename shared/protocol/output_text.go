package protocol

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// The gjson queries for the tool calls of the Messages and Responses endpoints.
const (
	toolUseQuery      = `#(type=="tool_use")#`
	functionCallQuery = `#(type=="function_call")#`
)

// Sample is one choice or image of a response, or the whole response of an
// endpoint that has neither. It takes one CSV line.
type Sample struct {
	// Text is the generated text, or that of a refusal. Without text it is the
	// JSON of the tool calls, embeddings or moderations, or an image's URL or base64.
	Text string
	// FinishReason is the endpoint's own value, or "refusal".
	FinishReason string
	// Incomplete is empty for a complete sample, and for one that is not finished.
	Incomplete batch.IncompleteKind
	// Extra is a JSON object of the other model output, such as tool calls,
	// reasoning and logprobs. It is empty if there is none.
	Extra string
}

// ExtractSamples returns the samples in a response body from endpointPath.
// For a body with no payload, it returns one zero Sample.
func ExtractSamples(endpointPath string, body gjson.Result) []Sample {
	var sample Sample
	switch endpointPath {
	case endpoint.Responses:
		sample.Text, sample.FinishReason = extractResponsesText(body)
		sample.Extra = extractOutputExtra(body, sample.FinishReason == "refusal")
		sample.Incomplete, _ = Inspect(endpointPath, []byte(body.Raw)) // an unfinished body has no kind
	case endpoint.Messages:
		content := body.Get("content")
		sample.Text = cmp.Or(joinText(content), rawUnlessEmpty(content.Get(toolUseQuery)))
		sample.FinishReason = body.Get("stop_reason").Str
		sample.Extra = extractMessageExtra(body)
		sample.Incomplete, _ = Inspect(endpointPath, []byte(body.Raw)) // as above
	case endpoint.Embeddings:
		sample.Text = extractEmbeddings(body)
	case endpoint.Moderations:
		sample.Text = unwrapSingleItem(body.Get("results"))
	case endpoint.Rerank, endpoint.Score:
		sample.Text = unwrapSingleItem(findScores(body))
	case endpoint.Images, endpoint.ImageEdits:
		return mapItems(body.Get("data"), extractImage)
	default:
		return mapItems(body.Get("choices"), func(choice gjson.Result) Sample { return extractChoice(endpointPath, choice) })
	}
	return []Sample{sample}
}

func mapItems(items gjson.Result, extract func(gjson.Result) Sample) []Sample {
	var samples []Sample
	for _, item := range items.Array() {
		samples = append(samples, extract(item))
	}
	if len(samples) == 0 {
		return []Sample{{}}
	}
	return samples
}

func extractImage(image gjson.Result) Sample {
	name := "url"
	if image.Get(name).Str == "" {
		name = "b64_json"
	}
	var extra memberList
	extra.addAllExcept(image, name)
	return Sample{Text: image.Get(name).Str, Extra: extra.encode()}
}

func extractChoice(endpointPath string, choice gjson.Result) Sample {
	sample := Sample{Extra: extractChoiceExtra(choice)}
	sample.Incomplete, _ = inspectChoice(endpointPath, choice) // an unfinished choice has no kind
	if endpointPath == endpoint.Completions {
		sample.Text = choice.Get("text").Str
		sample.FinishReason = choice.Get("finish_reason").Str
	} else {
		sample.Text, sample.FinishReason = extractChatText(choice)
	}
	return sample
}

func extractChatText(choice gjson.Result) (text, finishReason string) {
	var content, calls gjson.Result
	for name, value := range choice.Get("message").ForEach {
		switch name.Str {
		case "content":
			content = value
		case "tool_calls":
			calls = value
		case "refusal":
			if value.Str != "" {
				return value.Str, "refusal"
			}
		}
	}
	return cmp.Or(joinText(content), rawUnlessEmpty(calls)), choice.Get("finish_reason").Str
}

// extractEmbeddings is like unwrapSingleItem, but makes fewer passes over the vectors, which are
// long.
func extractEmbeddings(body gjson.Result) string {
	var vectors []string
	for _, item := range body.Get("data").ForEach {
		if vector := item.Get("embedding"); vector.Exists() {
			vectors = append(vectors, vector.Raw)
		}
	}
	if len(vectors) <= 1 {
		return gjson.Parse(strings.Join(vectors, "")).String()
	}
	return encodeArray(vectors)
}

func extractResponsesText(body gjson.Result) (text, finishReason string) {
	var outputText strings.Builder
	for _, content := range body.Get(`output.#(type=="message")#.content`).Array() {
		if refusal := content.Get(`#(type=="refusal").refusal`); refusal.Exists() {
			return refusal.Str, "refusal"
		}
		outputText.WriteString(joinText(content))
	}
	return cmp.Or(outputText.String(), rawUnlessEmpty(body.Get("output."+functionCallQuery))),
		cmp.Or(body.Get("incomplete_details.reason").Str, body.Get("status").Str)
}
