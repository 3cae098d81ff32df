// Package endpoint names the routes that a row can be sent to.
package endpoint

// OpenAI's JSON endpoints, and Anthropic's Messages endpoint.
const (
	Chat        = "/v1/chat/completions"
	Responses   = "/v1/responses"
	Embeddings  = "/v1/embeddings"
	Completions = "/v1/completions"
	Moderations = "/v1/moderations"
	Images      = "/v1/images/generations"
	ImageEdits  = "/v1/images/edits"
	Messages    = "/v1/messages"
)

// The endpoints of vLLM and others that score documents for a query.
const (
	Rerank = "/v1/rerank"
	Score  = "/v1/score"
)

// ReturnsImages reports whether the endpoint at path responds with images.
func ReturnsImages(path string) bool { return path == Images || path == ImageEdits }
