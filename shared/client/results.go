package client

import (
	"context"
	"iter"
)

const codeSkipped = "row_skipped"

// Result is the outcome of one row.
type Result struct {
	CustomID   string     `json:"custom_id"`
	Response   *Response  `json:"response"` // nil if no response was received
	Error      *RowError  `json:"error"`    // nil also for an upstream's error status, which is a Response
	Generation Generation `json:"generation"`
	Request    JSON       `json:"request"` // of a dead letter: the row, as a batch line
}

// Response is the upstream's HTTP response.
type Response struct {
	StatusCode int  `json:"status_code"`
	Body       JSON `json:"body"`
}

// RowError is why a row has no usable response.
type RowError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Generation says how a row was run.
type Generation struct {
	Row         int     `json:"row"`   // from 1
	Model       string  `json:"model"` // the model that served it
	Upstream    string  `json:"upstream"`
	Fallback    bool    `json:"fallback"`
	Attempts    int     `json:"attempts"`
	DurationMS  int64   `json:"duration_ms"`
	RequestHash string  `json:"request_hash"`
	CostUSD     float64 `json:"cost_usd"` // 0 if the model has no price
	// Reused means that the row made no call, and got the result of an identical request.
	Reused bool `json:"reused"`
	// UsageEstimated means that its usage includes a call for which the upstream reported none.
	UsageEstimated bool `json:"usage_estimated"`
	// PromptTruncated means that the upstream counted far fewer input tokens than the prompt has.
	PromptTruncated bool `json:"prompt_truncated,omitzero"`
	// RouteHash is set if the route changed the row's model name or added to its body.
	RouteHash string `json:"route_hash"`
	// Incomplete is empty unless the row succeeded with an incomplete response.
	Incomplete IncompleteKind `json:"incomplete"`
	TraceID    string         `json:"trace_id"`
}

// IncompleteKind says why a successful response is incomplete.
type IncompleteKind string

// The kinds of incomplete response.
const (
	Truncated IncompleteKind = "truncated" // generation stopped before the model ended its turn
	Empty     IncompleteKind = "empty"     // the model generated no output
	Refused   IncompleteKind = "refused"   // the model declined the request
	Filtered  IncompleteKind = "filtered"  // a content filter removed output
)

// Succeeded reports whether the row has a finished response. See also Generation.Incomplete.
func (r *Result) Succeeded() bool {
	return r.Error == nil && r.Response != nil && r.Response.StatusCode/100 == 2
}

// Skipped reports whether the row made no call because its prompt values were all empty.
func (r *Result) Skipped() bool {
	return r.Response == nil && r.Error != nil && r.Error.Code == codeSkipped
}

// Failed reports whether the row neither succeeded nor was skipped. Retry runs such rows again.
func (r *Result) Failed() bool { return !r.Succeeded() && !r.Skipped() }

// Results yields every row's result once, in input order. It follows a running
// batch to its end, and retries while Barge restarts. An error comes last.
func (c *Client) Results(ctx context.Context, id string) iter.Seq2[*Result, error] {
	return c.iterateResults(ctx, "batches.results", id)
}

// DeadLetters is Results for the rows that ran and failed permanently.
func (c *Client) DeadLetters(ctx context.Context, id string) iter.Seq2[*Result, error] {
	return c.iterateResults(ctx, "batches.dead-letters", id)
}
