// Package provider has the clients of the batch APIs of OpenAI, Azure and Anthropic.
package provider

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/result"
)

// API is one provider's batch API. A failed call returns an *Error.
type API interface {
	// Limits returns the maximum sizes of the content that AppendRow builds.
	Limits() Limits
	// AppendRow appends a row to the content of a batch. isFirst is true for its first row.
	AppendRow(content []byte, isFirst bool, id, endpoint string, body []byte) []byte
	// Upload stores request.Content and returns its file ID, or "" if the API has no files.
	Upload(ctx context.Context, request *CreateRequest) (fileID string, err error)
	// CreateTimeout returns the timeout for a call of Create.
	CreateTimeout() time.Duration
	Create(ctx context.Context, request *CreateRequest) (Batch, error)
	Get(ctx context.Context, id string) (Batch, error)
	Cancel(ctx context.Context, id string) error
	// List returns a page of batches, newest first.
	List(ctx context.Context, after string) (page []Batch, hasMore bool, err error)
	// Results downloads one of Batch.Files, and calls visit for each readable line.
	Results(ctx context.Context, file string, visit func(Line) error) (DownloadStats, error)
	// Remove deletes artifacts at the provider. It succeeds if they do not exist.
	Remove(ctx context.Context, artifacts Artifacts) error
}

// Limits are the maximum sizes of one batch.
type Limits = driver.BatchLimits

// CreateRequest is the input of Upload and Create.
type CreateRequest struct {
	Marker   string // names the input file, and is stored in the batch's metadata if the API has any
	Endpoint string
	Content  *io.SectionReader
	FileID   string
}

// Batch is the state of a batch, as its provider reports it.
type Batch struct {
	ID, Status string
	CreatedAt  time.Time
	// Marked means that the API stores CreateRequest.Marker.
	Marked bool
	Marker string

	Rows, SucceededRows int
	Accepted            bool // its input has passed the provider's checks
	HadStarted          bool // it passed those checks, even if it has failed since
	Cancelling          bool
	Ended, Failed       bool
	Files               []string // IDs of the result files; that of the successes is first
	Overdue             bool     // it has successful rows, but no output file yet
	Problems            []Problem
}

// Problem is an error that failed a whole batch.
type Problem struct {
	Line     int // 1-based; 0 if the error names no line
	Envelope []byte
}

// Artifacts identifies the objects that a part may have created at the provider.
type Artifacts struct {
	Marker, BatchID, InputFile string
	ResultFiles                []string
}

// Error is a failed call.
type Error struct{ upstream.Outcome }

// Error omits the provider's error text, which may quote a row.
func (e *Error) Error() string { return e.Suspension("", time.Time{}).Message }

// AsOutcome returns the outcome of the failed call, if err wraps an *Error.
func AsOutcome(err error) (*upstream.Outcome, bool) {
	if providerError, ok := errors.AsType[*Error](err); ok {
		return &providerError.Outcome, true
	}
	return nil, false
}

// IsNotFound reports whether err is a provider's 404.
func IsNotFound(err error) bool {
	outcome, ok := AsOutcome(err)
	return ok && outcome.Response.Status == http.StatusNotFound
}

// NewMalformedError returns the error for a 2xx response that does not conform to the API.
// description completes the phrase "the provider's response".
func NewMalformedError(description string) error {
	cause := result.Error{Code: "invalid_response", Message: "the provider's response " + description}
	return &Error{Kind: upstream.ServerError, Cause: cause}
}

// newTruncatedError returns the error for a response body whose read failed with err.
func newTruncatedError(err error) error {
	message := "the provider's response was truncated: " + upstream.DescribeTransportError(err)
	cause := result.Error{Code: "connection_lost", Message: message}
	return &Error{Kind: upstream.ConnectionLost, Cause: cause}
}

// apisByDialect has a constructor for each value of driver.BatchAPI.Dialect.
var apisByDialect = map[protocol.Dialect]func(apiClient) API{
	protocol.OpenAI:    func(c apiClient) API { return openAIAPI{apiClient: c} },
	protocol.Anthropic: func(c apiClient) API { return anthropicAPI{apiClient: c} },
}

// New returns the batch API that the protocol of client describes. Its requests have the headers
// that sampleRow would have. A result whose response exceeds maxRowResponseBytes is TooLarge.
func New(
	client *upstream.Client,
	settings *config.Upstream,
	sampleRow upstream.Request,
	maxRowResponseBytes int64,
) API {
	newAPI := apisByDialect[client.BatchAPI().Dialect]
	return newAPI(apiClient{
		client:              client,
		settings:            settings,
		sampleRow:           sampleRow,
		maxRowResponseBytes: maxRowResponseBytes,
	})
}
