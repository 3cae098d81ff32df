package provider

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/upstream"
)

const (
	messageBatchesRoute = "/v1/messages/batches"
	contentPrefix       = `{"requests":[`
	contentSuffix       = `]}`
)

// anthropicAPI is Anthropic's Message Batches API, whose create request contains the rows.
type anthropicAPI struct{ apiClient }

func (a anthropicAPI) Limits() Limits {
	limits := a.client.BatchAPI().Limits
	limits.Bytes -= int64(len(contentPrefix + contentSuffix))
	return limits
}

func (anthropicAPI) AppendRow(content []byte, isFirst bool, id, _ string, body []byte) []byte {
	if !isFirst {
		content = append(content, ',')
	}
	content = append(append(content, `{"custom_id":"`...), id...)
	return append(append(append(content, `","params":`...), body...), '}')
}

func (anthropicAPI) Upload(context.Context, *CreateRequest) (string, error) { return "", nil }

func (a anthropicAPI) CreateTimeout() time.Duration { return a.settings.Timeout }

func (a anthropicAPI) Create(ctx context.Context, request *CreateRequest) (Batch, error) {
	return a.fetchBatch[messageBatch](ctx, upstream.ProviderRequest{
		Method: http.MethodPost, Route: messageBatchesRoute, ContentType: "application/json",
		Body: io.MultiReader(strings.NewReader(contentPrefix), request.Content, strings.NewReader(contentSuffix)),
		Size: request.Content.Size() + int64(len(contentPrefix+contentSuffix)),
	})
}

func (a anthropicAPI) Get(ctx context.Context, id string) (Batch, error) {
	request := upstream.ProviderRequest{Method: http.MethodGet, Route: messageBatchesRoute + "/" + id}
	return a.fetchBatch[messageBatch](ctx, request)
}

func (a anthropicAPI) Cancel(ctx context.Context, id string) error {
	return a.callWithoutBody(ctx, http.MethodPost, messageBatchesRoute+"/"+id+"/cancel")
}

func (a anthropicAPI) List(ctx context.Context, after string) ([]Batch, bool, error) {
	return a.listBatches[messageBatch](ctx, messageBatchesRoute, "after_id", after)
}

// Results ignores results_url, so that the API key is sent only to base_url.
func (a anthropicAPI) Results(ctx context.Context, id string, visit func(Line) error) (DownloadStats, error) {
	return a.readLines(ctx, messageBatchesRoute+"/"+id+"/results", parseAnthropicLine, visit)
}

// statusByErrorType has the HTTP status of each error type, which result lines omit.
var statusByErrorType = map[string]int{
	"invalid_request_error": 400, "authentication_error": 401, "billing_error": 402, "permission_error": 403,
	"not_found_error": 404, "conflict_error": 409, "request_too_large": 413, "rate_limit_error": 429,
	"timeout_error": 504, "overloaded_error": 529,
}

func parseAnthropicLine(text gjson.Result) Line {
	line := Line{ID: text.Get("custom_id").Str}
	result := text.Get("result")
	switch result.Get("type").Str {
	case "succeeded":
		line.Outcome = Responded
		line.Status = http.StatusOK
		line.Body = []byte(result.Get("message").Raw)
	case "errored":
		errorBody := result.Get("error")
		line.Outcome = Responded
		line.Body = []byte(errorBody.Raw)
		line.RequestID = errorBody.Get("request_id").Str
		line.Status = cmp.Or(
			statusByErrorType[errorBody.Get("error.type").Str],
			statusByErrorType[errorBody.Get("type").Str],
			http.StatusInternalServerError,
		)
	case "canceled":
		line.Outcome = Cancelled
	case "expired":
		line.Outcome = Expired
	}
	return line
}

func (a anthropicAPI) Remove(ctx context.Context, artifacts Artifacts) error {
	if artifacts.BatchID == "" {
		return nil
	}
	return a.deleteIfExists(ctx, messageBatchesRoute+"/"+artifacts.BatchID)
}

type messageBatch struct {
	ID        string    `json:"id"`
	Status    string    `json:"processing_status"`
	CreatedAt time.Time `json:"created_at"`
	Counts    struct {
		Processing int `json:"processing"`
		Succeeded  int `json:"succeeded"`
		Errored    int `json:"errored"`
		Canceled   int `json:"canceled"`
		Expired    int `json:"expired"`
	} `json:"request_counts"`
}

func (m messageBatch) toBatch() (Batch, error) {
	counts := m.Counts
	b := Batch{
		ID: m.ID, Status: m.Status, CreatedAt: m.CreatedAt,
		Rows:     counts.Processing + counts.Succeeded + counts.Errored + counts.Canceled + counts.Expired,
		Accepted: true, Cancelling: m.Status == "canceling", Ended: m.Status == "ended", Files: []string{m.ID},
	}
	return b, b.validate()
}
