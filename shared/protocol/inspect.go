package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// ErrUnfinished marks a 2xx body that lacks its endpoint's payload, or that
// reports an abort or an error.
var ErrUnfinished = errors.New("the response is not finished")

func newUnfinishedError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnfinished, fmt.Sprintf(format, args...))
}

// Inspect checks the valid JSON body of a 2xx response from endpointPath. The error wraps
// ErrUnfinished, and may quote the body. If there are several choices, any unfinished one makes
// the response unfinished, and the first incomplete one determines the kind.
func Inspect(endpointPath string, body []byte) (batch.IncompleteKind, error) {
	response := gjson.ParseBytes(body)
	if !response.IsObject() {
		return batch.IncompleteNone, newUnfinishedError("it is not a JSON object")
	}
	payloadName := getPayloadName(endpointPath)
	var payload, status, stopReason, details gjson.Result
	for name, value := range response.ForEach {
		switch name.Str {
		case payloadName:
			payload = value
		case "status":
			status = value
		case "stop_reason":
			stopReason = value
		case "incomplete_details":
			details = value
		case "object", "type":
			if value.Str == "error" {
				return batch.IncompleteNone, newUnfinishedError(`its %q is "error"`, name.Str)
			}
		case "error":
			if HoldsError(value) {
				return batch.IncompleteNone, newUnfinishedError("it holds an error")
			}
		}
	}
	if endpointPath == endpoint.Rerank || endpointPath == endpoint.Score {
		return batch.IncompleteNone, checkScores(response)
	}
	if !payload.IsArray() {
		return batch.IncompleteNone, newUnfinishedError("it has no %q array", payloadName)
	}
	switch endpointPath {
	case endpoint.Responses:
		return inspectOutput(payload, status.Str, details.Get("reason").Str)
	case endpoint.Messages:
		return inspectMessage(payload, stopReason.Str)
	default:
		return inspectItems(endpointPath, payload)
	}
}

// HoldsError reports whether the value of an `error` member describes an error.
// Some servers send null, false, "", [] or {} with every success.
func HoldsError(value gjson.Result) bool {
	if value.Type != gjson.JSON {
		return value.Str != "" || value.Bool()
	}
	for range value.ForEach {
		return true
	}
	return false
}

func getPayloadName(endpointPath string) string {
	switch endpointPath {
	case endpoint.Responses:
		return "output"
	case endpoint.Messages:
		return "content"
	case endpoint.Embeddings, endpoint.Images, endpoint.ImageEdits:
		return "data"
	case endpoint.Moderations:
		return "results"
	default:
		return "choices"
	}
}

func inspectItems(endpointPath string, items gjson.Result) (batch.IncompleteKind, error) {
	firstKind := batch.IncompleteNone
	itemCount := 0
	for _, item := range items.ForEach {
		kind, err := inspectChoice(endpointPath, item)
		if err != nil {
			return batch.IncompleteNone, err
		}
		firstKind = cmp.Or(firstKind, kind)
		itemCount++
	}
	if itemCount == 0 {
		return batch.IncompleteNone, newUnfinishedError("%q is empty", getPayloadName(endpointPath))
	}
	return firstKind, nil
}

// inspectChoice is Inspect for one element of `choices`, `data` or `results`.
func inspectChoice(endpointPath string, choice gjson.Result) (batch.IncompleteKind, error) {
	if !choice.IsObject() {
		return batch.IncompleteNone, newUnfinishedError("an element of %q is not an object", getPayloadName(endpointPath))
	}
	switch endpointPath {
	case endpoint.Embeddings:
		return batch.IncompleteNone, checkEmbedding(choice.Get("embedding"))
	case endpoint.Images, endpoint.ImageEdits:
		if choice.Get("url").Str == "" && choice.Get("b64_json").Str == "" {
			return batch.IncompleteNone, newUnfinishedError(`an image has neither "url" nor "b64_json"`)
		}
		return batch.IncompleteNone, nil
	case endpoint.Moderations:
		if !choice.Get("flagged").Exists() && !choice.Get("categories").Exists() {
			return batch.IncompleteNone, newUnfinishedError(`a result has neither "flagged" nor "categories"`)
		}
		return batch.IncompleteNone, nil
	default:
		return inspectCompletion(endpointPath, choice)
	}
}

// checkEmbedding accepts numbers or base64. A server writes NaN as null.
func checkEmbedding(vector gjson.Result) error {
	switch {
	case vector.Str != "":
		return nil
	case !vector.IsArray() || strings.Trim(vector.Raw, "[] \t\r\n") == "":
		return newUnfinishedError(`an element of "data" has no "embedding"`)
	case strings.IndexByte(vector.Raw, 'n') >= 0:
		return newUnfinishedError("an embedding holds null instead of a number")
	default:
		return nil
	}
}
