package protocol

import (
	"net/http"

	"github.com/tidwall/gjson"
)

// FindError returns the error that the JSON object of a 2xx response or a stream event reports: its `error` member,
// that of a choice, or the object itself. The result does not exist if there is none.
func FindError(object gjson.Result) gjson.Result {
	if member := object.Get("error"); HoldsError(member) {
		return member
	}
	if object.Get("type").Str == "error" || object.Get("object").Str == "error" {
		return object
	}
	for _, choice := range object.Get("choices").ForEach {
		if member := choice.Get("error"); HoldsError(member) {
			return member
		}
	}
	return gjson.Result{}
}

// errorStatuses has the HTTP status that goes with an error's code or type at OpenAI, Anthropic or Google.
var errorStatuses = indexNamesByStatus(map[int][]string{
	http.StatusBadRequest: {
		"invalid_request_error", "invalid_prompt", "context_length_exceeded", "content_policy_violation",
		"INVALID_ARGUMENT", "invalid_image", "invalid_image_format", "invalid_base64_image", "invalid_image_url",
		"invalid_image_mode", "image_too_large", "image_too_small", "image_parse_error", "image_file_too_large",
		"image_content_policy_violation", "unsupported_image_media_type", "empty_image_file", "image_file_not_found",
	},
	http.StatusUnauthorized:          {"authentication_error", "invalid_api_key", "UNAUTHENTICATED"},
	http.StatusPaymentRequired:       {"billing_error"},
	http.StatusForbidden:             {"permission_error", "PERMISSION_DENIED"},
	http.StatusNotFound:              {"not_found_error", "model_not_found", "NOT_FOUND"},
	http.StatusRequestEntityTooLarge: {"request_too_large"},
	http.StatusTooManyRequests: {
		"rate_limit_exceeded", "rate_limit_error", "rate_limited", "too_many_requests", "insufficient_quota",
		"RESOURCE_EXHAUSTED",
	},
	http.StatusServiceUnavailable: {"server_is_overloaded", "slow_down", "service_unavailable", "UNAVAILABLE"},
	http.StatusGatewayTimeout:     {"timeout_error", "DEADLINE_EXCEEDED"},
	StatusOverloaded:              {"overloaded_error"},
})

func indexNamesByStatus(namesByStatus map[int][]string) map[string]int {
	statuses := map[string]int{}
	for status, names := range namesByStatus {
		for _, name := range names {
			statuses[name] = status
		}
	}
	return statuses
}

// statusMembers may hold an error's HTTP status, or a name in errorStatuses. The more specific come first.
var statusMembers = []string{"status_code", "statusCode", "http_status", "code", "status", "type"}

// InferStatus returns the HTTP status that the first of objects to have one states, as a number or else as
// the name of an error. It returns 0 if none does.
func InferStatus(objects ...gjson.Result) int {
	namedStatus := 0
	for _, object := range objects {
		for _, name := range statusMembers {
			value := object.Get(name)
			if status := value.Int(); status >= 400 && status <= 599 { // Int also parses a string
				return int(status)
			}
			if namedStatus == 0 {
				namedStatus = errorStatuses[value.Str]
			}
		}
	}
	return namedStatus
}
