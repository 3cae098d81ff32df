package telemetry

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// maxNameBytes bounds the names and ids that come from callers and upstreams.
const maxNameBytes = 256

// truncateUTF8 returns the valid UTF-8 in the first maxBytes of text. It returns a copy, so
// that a queued span does not retain the buffer of a row or a response.
func truncateUTF8(text string, maxBytes int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxBytes)], ""))
}

// GetOperationName returns the gen_ai.operation.name of the endpoint at path.
func GetOperationName(path string) string {
	switch path {
	case endpoint.Embeddings:
		return "embeddings"
	case endpoint.Completions:
		return "text_completion"
	case endpoint.Images, endpoint.ImageEdits:
		return "generate_content"
	case endpoint.Moderations:
		return "moderation"
	case endpoint.Rerank, endpoint.Score:
		return "rerank"
	default:
		return "chat"
	}
}

// GetProviderAttribute returns the gen_ai.provider.name of upstream, which is the API that it implements.
func GetProviderAttribute(upstream *config.Upstream) attribute.KeyValue {
	if upstream.Type == config.TypeAzure {
		return semconv.GenAIProviderNameAzureAIOpenAI
	}
	return semconv.GenAIProviderNameKey.String(string(upstream.Type))
}

// buildAttributes returns the attributes of the row's span.
func (o *Outcome) buildAttributes(batchID string) []attribute.KeyValue {
	const maxAttributes = 32
	r := o.Result
	attributes := append(
		make([]attribute.KeyValue, 0, maxAttributes),
		semconv.GenAIOperationNameKey.String(GetOperationName(o.Row.URL)),
		semconv.GenAIRequestModel(truncateUTF8(o.Row.Model, maxNameBytes)),
		semconv.MessagingSystemKey.String(messagingSystem),
		semconv.MessagingOperationName("process"),
		semconv.MessagingOperationTypeProcess,
		semconv.MessagingDestinationName(rowsDestination),
		KeyBatch.String(batchID),
		keyRow.Int(r.Row),
		keyModel.String(truncateUTF8(r.Model, maxNameBytes)),
		keyFallback.Bool(r.Fallback),
		keyAttempts.Int(r.Attempts),
		semconv.GenAIUsageInputTokensKey.Int64(r.Usage.Input),
		semconv.GenAIUsageOutputTokensKey.Int64(r.Usage.Output),
	)
	if r.Usage.CacheWrite > 0 {
		attributes = append(attributes, semconv.GenAIUsageCacheCreationInputTokensKey.Int64(r.Usage.CacheWrite))
	}
	if r.Usage.Cached > 0 {
		attributes = append(attributes, semconv.GenAIUsageCacheReadInputTokensKey.Int64(r.Usage.Cached))
	}
	if r.Usage.Reasoning > 0 {
		attributes = append(attributes, semconv.GenAIUsageReasoningOutputTokensKey.Int64(r.Usage.Reasoning))
	}
	if o.Cost > 0 {
		attributes = append(attributes, keyCost.Float64(o.Cost.USD()))
	}
	if o.Upstream != nil {
		attributes = append(attributes, GetProviderAttribute(o.Upstream), keyUpstream.String(o.Upstream.Name))
		attributes = appendServerAttributes(attributes, o.Upstream)
	}
	attributes = appendRequestAttributes(attributes, o.Row.Body)
	attributes = appendResponseAttributes(attributes, o.Row.URL, o.ResponseBody)
	if o.RecordContent {
		attributes = appendContentAttributes(attributes, o)
	}
	return attributes
}

// appendServerAttributes appends nothing for an upstream with several replicas, because a row
// may call more than one.
func appendServerAttributes(attributes []attribute.KeyValue, upstream *config.Upstream) []attribute.KeyValue {
	if len(upstream.BaseURLs) != 1 {
		return attributes
	}
	address, err := url.Parse(upstream.BaseURLs[0])
	if err != nil {
		return attributes
	}
	port, _ := strconv.Atoi(address.Port()) // 0 if the URL has no port
	if address.Scheme == "http" {
		port = cmp.Or(port, 80)
	}
	return append(attributes, semconv.ServerAddress(address.Hostname()), semconv.ServerPort(cmp.Or(port, 443)))
}

func appendRequestAttributes(attributes []attribute.KeyValue, request []byte) []attribute.KeyValue {
	for name, value := range gjson.ParseBytes(request).ForEach {
		if value.Type != gjson.Number {
			continue
		}
		switch name.Str {
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			attributes = append(attributes, semconv.GenAIRequestMaxTokensKey.Int64(value.Int()))
		case "temperature":
			attributes = append(attributes, semconv.GenAIRequestTemperature(value.Num))
		case "top_p":
			attributes = append(attributes, semconv.GenAIRequestTopP(value.Num))
		}
	}
	return attributes
}

func appendResponseAttributes(attributes []attribute.KeyValue, path string, response []byte) []attribute.KeyValue {
	getField := func(name string) string { return truncateUTF8(gjson.GetBytes(response, name).Str, maxNameBytes) }
	if id := getField("id"); id != "" {
		attributes = append(attributes, semconv.GenAIResponseID(id))
	}
	if model := getField("model"); model != "" {
		attributes = append(attributes, semconv.GenAIResponseModel(model))
	}
	if reason := getField(getFinishReasonPath(path)); reason != "" {
		attributes = append(attributes, semconv.GenAIResponseFinishReasons(reason))
	}
	return attributes
}

func getFinishReasonPath(path string) string {
	switch path {
	case endpoint.Messages:
		return "stop_reason"
	case endpoint.Responses:
		return "status"
	default:
		return "choices.0.finish_reason"
	}
}
