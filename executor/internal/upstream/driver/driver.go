// Package driver defines the Protocol that each type of upstream implements,
// and the parts that implementations share. Package upstream is its only
// caller, and owns connections, timeouts and redaction.
package driver

import (
	"net/http"
	"net/url"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

// Protocol is the wire protocol of one configured upstream. Its methods do no
// I/O and are safe for concurrent use. They take a Request by value, because a
// pointer passed through an interface would cost an allocation in every call.
type Protocol interface {
	// Target returns the initial translation target. Its Dialect is that of the
	// upstream's request and response bodies.
	Target() translate.Target
	// BuildBody returns the endpoint and body with which row runs on the upstream.
	BuildBody(row Request, target translate.Target) (endpoint string, body []byte, err error)
	// BuildURL returns the URL of an endpoint, such as /v1/embeddings, on the
	// replica at base. model is empty for the files and batches endpoints.
	BuildURL(base url.URL, endpoint, model string) *url.URL
	// BuildHeader returns the request header for row, including authorization.
	// Calls may share it, so the caller must clone it before a change.
	BuildHeader(row Request) http.Header
	// InspectResponse checks the JSON object in a 2xx response, before any
	// translation. The error wraps protocol.ErrUnfinished, and may quote body.
	InspectResponse(row Request, body []byte) (batch.IncompleteKind, error)
	// ClassifyFailure returns the Kind of a response that is not 2xx.
	ClassifyFailure(failure Failure) Kind
	// ReadQuotas parses the rate-limit headers of a response received at now.
	ReadQuotas(header http.Header, now time.Time) Quotas
	// BatchAPI describes the API that native mode uses.
	BatchAPI() BatchAPI
}

// Responder is an optional interface of a Protocol that has no server. Its rows
// are neither translated nor sent.
type Responder interface {
	// Respond returns the body of a successful response, in the dialect of row.
	Respond(row Request) []byte
}

// Request is a row as it was submitted, and the model to run it on.
type Request struct {
	Endpoint      string
	Body          []byte
	Model         string // the name in Body
	UpstreamModel string // the name to send

	// The anthropic-version and anthropic-beta headers that the batch was created with.
	AnthropicVersion, AnthropicBeta string

	Cache CacheHints

	Trace string // the row's serialized span context; empty if it is not traced
	// MayResend, unless it is nil, must allow a request that follows one which the upstream may bill.
	MayResend func() bool
	// Memory, unless it is nil, grows with the response. The caller releases it.
	Memory *buffer.Reservation
}

// BatchAPI describes a provider's batch API.
type BatchAPI struct {
	// Dialect selects the routes and objects: OpenAI's files and batches, or
	// Anthropic's message batches.
	Dialect protocol.Dialect
	Limits  BatchLimits
	// OmitsVersion means that a batch names its endpoint without the /v1 prefix.
	OmitsVersion bool
	// ExpiresFiles means that uploads should have an expiry. Azure allows only 500 files without one.
	ExpiresFiles bool
}

// BatchLimits are the maximum sizes of one provider batch.
type BatchLimits struct {
	Rows   int
	Bytes  int64
	Inputs int // embedding inputs, summed over all rows; 0 is unlimited
}
