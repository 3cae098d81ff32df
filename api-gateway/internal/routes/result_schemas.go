package routes

import "encoding/json/jsontext"

// resultLine describes what result.Line encodes.
type resultLine struct {
	ID       string `json:"id"`
	CustomID string `json:"custom_id"`
	Response *struct {
		StatusCode int            `json:"status_code"`
		RequestID  string         `json:"request_id"`
		Body       jsontext.Value `json:"body"`
	} `json:"response"`
	Error *struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
	Generation generation `json:"generation"`
}

type generation struct {
	Row             int     `json:"row"`
	Model           *string `json:"model"`
	Upstream        *string `json:"upstream"`
	Fallback        bool    `json:"fallback"`
	Reused          bool    `json:"reused"`
	UsageEstimated  bool    `json:"usage_estimated"`
	Attempts        int     `json:"attempts"`
	DurationMS      int64   `json:"duration_ms"`
	RequestHash     *string `json:"request_hash"`
	RouteHash       *string `json:"route_hash"`
	Incomplete      *string `json:"incomplete"`
	PromptTruncated bool    `json:"prompt_truncated,omitzero"`
	TraceID         *string `json:"trace_id"`
	CostUSD         float64 `json:"cost_usd"`
	Usage           struct {
		Input     int64 `json:"input_tokens"`
		Cached    int64 `json:"cached_tokens"`
		Output    int64 `json:"output_tokens"`
		Reasoning int64 `json:"reasoning_tokens"`
	} `json:"usage"`
}

type deadLetter struct {
	resultLine
	Request jsontext.Value `json:"request"`
}
