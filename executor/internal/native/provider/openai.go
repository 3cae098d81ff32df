package provider

import (
	"context"
	"encoding/json/jsontext"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/upstream"

	"github.com/barge/barge/shared/result"
)

// openAIAPI is OpenAI's Files and Batch API, which Azure also implements.
type openAIAPI struct{ apiClient }

func (o openAIAPI) Limits() Limits { return o.client.BatchAPI().Limits }

// formatEndpoint returns route as a batch and its rows name it.
func (o openAIAPI) formatEndpoint(route string) string {
	if o.client.BatchAPI().OmitsVersion {
		return strings.TrimPrefix(route, "/v1")
	}
	return route
}

func (o openAIAPI) AppendRow(content []byte, _ bool, id, endpoint string, body []byte) []byte {
	content = append(append(content, `{"custom_id":"`...), id...)
	content = append(append(content, `","method":"POST","url":"`...), o.formatEndpoint(endpoint)...)
	return append(append(append(content, `","body":`...), body...), "}\n"...)
}

func (o openAIAPI) CreateTimeout() time.Duration { return o.controlCallTimeout() }

func (o openAIAPI) Create(ctx context.Context, request *CreateRequest) (Batch, error) {
	body := `{"input_file_id":"` + request.FileID + `","endpoint":"` + o.formatEndpoint(request.Endpoint) +
		`","completion_window":"24h","metadata":{"barge_part":"` + request.Marker + `"}}`
	return o.fetchBatch[openAIBatch](ctx, upstream.ProviderRequest{
		Method:      http.MethodPost,
		Route:       "/v1/batches",
		ContentType: "application/json",
		Body:        strings.NewReader(body),
		Size:        int64(len(body)),
	})
}

func (o openAIAPI) Get(ctx context.Context, id string) (Batch, error) {
	return o.fetchBatch[openAIBatch](ctx, upstream.ProviderRequest{Method: http.MethodGet, Route: "/v1/batches/" + id})
}

func (o openAIAPI) Cancel(ctx context.Context, id string) error {
	return o.callWithoutBody(ctx, http.MethodPost, "/v1/batches/"+id+"/cancel")
}

func (o openAIAPI) List(ctx context.Context, after string) ([]Batch, bool, error) {
	return o.listBatches[openAIBatch](ctx, "/v1/batches", "after", after)
}

func (o openAIAPI) Results(ctx context.Context, file string, visit func(Line) error) (DownloadStats, error) {
	return o.readLines(ctx, "/v1/files/"+file+"/content", parseOpenAILine, visit)
}

func parseOpenAILine(text gjson.Result) (line Line) {
	var cause gjson.Result
	for name, value := range text.ForEach {
		switch name.Str {
		case "custom_id":
			line.ID = value.Str
		case "error":
			cause = value
		case "response":
			for name, value := range value.ForEach {
				switch name.Str {
				case "status_code":
					line.Status = int(value.Int())
				case "request_id":
					line.RequestID = value.Str
				case "body":
					line.Body = []byte(value.Raw)
				}
			}
		}
	}
	switch code := cause.Get("code").Str; {
	case code == result.CodeExpired:
		line.Outcome = Expired
	case code == result.CodeCancelled:
		line.Outcome = Cancelled
	case cause.IsObject() && line.Status < http.StatusMultipleChoices:
		line.Outcome = Errored
		line.Body = wrapError(cause.Raw)
	case cause.IsObject() && !gjson.ParseBytes(line.Body).IsObject():
		line.Outcome = Responded
		line.Body = wrapError(cause.Raw)
	case line.Status != 0:
		line.Outcome = Responded
	}
	return line
}

// wrapError returns OpenAI's error envelope around the JSON object cause.
func wrapError(cause string) []byte { return []byte(`{"error":` + cause + `}`) }

type openAIBatch struct {
	ID           string `json:"id"`
	Status       string `json:"status"`
	CreatedAt    int64  `json:"created_at"`
	StartedAt    int64  `json:"in_progress_at"`
	OutputFileID string `json:"output_file_id"`
	ErrorFileID  string `json:"error_file_id"`
	Metadata     struct {
		Marker string `json:"barge_part"`
	} `json:"metadata"`
	Counts struct {
		Total     int `json:"total"`
		Completed int `json:"completed"`
	} `json:"request_counts"`
	Errors struct {
		Data []jsontext.Value `json:"data"`
	} `json:"errors"`
}

func (o openAIBatch) toBatch() (Batch, error) {
	b := Batch{
		ID:            o.ID,
		Status:        o.Status,
		CreatedAt:     time.Unix(o.CreatedAt, 0),
		Marked:        true,
		Marker:        o.Metadata.Marker,
		Rows:          o.Counts.Total,
		SucceededRows: o.Counts.Completed,
		HadStarted:    o.StartedAt != 0,
		Overdue:       o.Counts.Completed > 0 && o.OutputFileID == "",
		Accepted:      o.Status != "validating" && o.Status != "failed",
		Cancelling:    o.Status == "cancelling",
		Failed:        o.Status == "failed",
		Ended:         slices.Contains([]string{"completed", "failed", "expired", "cancelled"}, o.Status),
		Files:         slices.DeleteFunc([]string{o.OutputFileID, o.ErrorFileID}, func(id string) bool { return id == "" }),
	}
	for _, problem := range o.Errors.Data {
		lineNumber := int(gjson.GetBytes(problem, "line").Int())
		b.Problems = append(b.Problems, Problem{Line: lineNumber, Envelope: wrapError(string(problem))})
	}
	return b, b.validate()
}
