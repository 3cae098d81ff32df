package harness

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

// NewBatch is the body of POST /v1/batches.
type NewBatch struct {
	InputFileID string            `json:"input_file_id,omitempty"`
	Requests    []json.RawMessage `json:"requests,omitempty"`
	Endpoint    string            `json:"endpoint,omitempty"`
	Window      string            `json:"completion_window,omitempty"`
	Metadata    map[string]string `json:"metadata,omitempty"`
	Model       string            `json:"model,omitempty"`
	Params      json.RawMessage   `json:"params,omitempty"`
	Fallback    *bool             `json:"fallback,omitempty"`
	Priority    int               `json:"priority,omitempty"`
	WebhookURL  string            `json:"webhook_url,omitempty"`
	Cron        string            `json:"cron,omitempty"`
	Timezone    string            `json:"timezone,omitempty"`

	Dedupe           string   `json:"dedupe,omitempty"`
	ReuseBatchIDs    []string `json:"reuse_batch_ids,omitempty"`
	ReusePreviousRun bool     `json:"reuse_previous_run,omitempty"`
}

// Batch holds the commonly checked fields of a batch. Get reads the others.
type Batch struct {
	ID           string `json:"id"`
	Status       string `json:"status"`
	InputFileID  string `json:"input_file_id"`
	OutputFileID string `json:"output_file_id"`
	ErrorFileID  string `json:"error_file_id"`
	Counts       Counts `json:"request_counts"`
	Usage        Usage  `json:"usage"`
	Priority     int    `json:"priority"`
	InFlight     int    `json:"in_flight"`
	// Waiting is the zero value while the batch makes progress.
	Waiting Waiting `json:"waiting"`
	JSON    string  `json:"-"`
}

// Counts are a batch's request_counts.
type Counts struct {
	Total     int `json:"total"`
	Completed int `json:"completed"`
	Failed    int `json:"failed"`
}

// Usage is a batch's token counts.
type Usage struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
	Total  int64 `json:"total_tokens"`
}

// Waiting is the reason that a batch makes no progress.
type Waiting struct {
	Reason   string `json:"reason"`
	Message  string `json:"message"`
	Upstream string `json:"upstream"`
}

// Get reads any field by its gjson path.
func (b Batch) Get(path string) gjson.Result { return gjson.Get(b.JSON, path) }

// Ended reports whether the batch is in a final state.
func (b Batch) Ended() bool {
	return slices.Contains([]string{"completed", "failed", "cancelled", "expired"}, b.Status)
}

func (b Batch) String() string { return b.JSON }

func (c *Client) requestBatch(method, path string, body any) Batch {
	c.t.Helper()
	text := c.DoOK(method, path, body).Body
	batch := Decode[Batch](c.t, text)
	batch.JSON = text
	return batch
}

// Create creates a batch from a NewBatch or any other body.
func (c *Client) Create(body any) Batch {
	c.t.Helper()
	return c.requestBatch(http.MethodPost, "/v1/batches", body)
}

// Submit uploads a file of chat rows and creates its batch, as OpenAI's SDKs do.
func (c *Client) Submit(lines string) Batch {
	c.t.Helper()
	return c.Create(NewBatch{InputFileID: c.Upload("rows.jsonl", lines), Endpoint: Chat, Window: "24h"})
}

// Batch retrieves a batch.
func (c *Client) Batch(id string) Batch {
	c.t.Helper()
	return c.requestBatch(http.MethodGet, "/v1/batches/"+id, nil)
}

// Act posts an action: "pause", "resume", "cancel" or "retry".
func (c *Client) Act(id, action string) Batch {
	c.t.Helper()
	return c.requestBatch(http.MethodPost, "/v1/batches/"+id+"/"+action, nil)
}

// Patch changes a batch.
func (c *Client) Patch(id string, body any) Batch {
	c.t.Helper()
	return c.requestBatch(http.MethodPatch, "/v1/batches/"+id, body)
}

// Await polls a batch until condition is true. It fails immediately if the batch ends first.
func (c *Client) Await(id, description string, condition func(Batch) bool) (batch Batch) {
	c.t.Helper()
	var isSatisfied bool
	pollUntil(func() bool {
		batch = c.Batch(id)
		isSatisfied = condition(batch)
		return isSatisfied || batch.Ended()
	})
	if !isSatisfied {
		c.t.Fatalf("the batch ended or timed out before %s: %s", description, batch)
	}
	return batch
}

// AwaitStatus waits until a batch has a status.
func (c *Client) AwaitStatus(id, status string) Batch {
	c.t.Helper()
	return c.Await(id, "status "+status, func(b Batch) bool { return b.Status == status })
}

// AwaitWaiting waits until a batch's waiting.reason is reason.
func (c *Client) AwaitWaiting(id, reason string) Batch {
	c.t.Helper()
	return c.Await(id, "reason "+reason, func(b Batch) bool { return b.Waiting.Reason == reason })
}

// AwaitCompleted waits until at least rows rows have succeeded.
func (c *Client) AwaitCompleted(id string, rows int) Batch {
	c.t.Helper()
	return c.Await(id, "more completed rows", func(b Batch) bool { return b.Counts.Completed >= rows })
}

// Results returns the rows finished so far.
func (c *Client) Results(id string) []Result {
	c.t.Helper()
	return ParseResults(c.t, c.Get("/v1/batches/"+id+"/results"))
}

// DeadLetters returns the rows that failed permanently.
func (c *Client) DeadLetters(id string) []Result {
	c.t.Helper()
	return ParseResults(c.t, c.Get("/v1/batches/"+id+"/dead-letters"))
}
