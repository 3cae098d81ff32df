package protocol

import "github.com/barge/barge/shared/protocol/endpoint"

// Dialect is the JSON format of requests, responses and errors.
type Dialect string

// The dialects of rows and upstreams.
const (
	OpenAI    Dialect = "openai"    // every endpoint but Messages
	Anthropic Dialect = "anthropic" // the Messages endpoint
)

// DialectOf returns the dialect of an endpoint. A path that no other dialect has is OpenAI's,
// whether or not Barge supports it.
func DialectOf(endpointPath string) Dialect {
	switch endpointPath {
	case endpoint.Messages:
		return Anthropic
	default:
		return OpenAI
	}
}
