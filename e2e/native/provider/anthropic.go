package provider

import (
	"cmp"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/tidwall/gjson"
)

var customIDPattern = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func (p *Provider) registerAnthropicRoutes(mux *http.ServeMux) {
	const batches = "/v1/messages/batches"
	p.handleStep(mux, "POST "+batches, Create, p.createAnthropic)
	p.handleStep(mux, "GET "+batches, List, newListHandler(p, toAnthropicBatch))
	p.handleStep(
		mux,
		"GET "+batches+"/{id}",
		Poll,
		p.withBatch(func(w http.ResponseWriter, b *Batch) { writeJSON(w, toAnthropicBatch(b)) }),
	)
	p.handleStep(mux, "POST "+batches+"/{id}/cancel", Cancel, p.withBatch(func(w http.ResponseWriter, b *Batch) {
		if b.cancel(w) {
			writeJSON(w, toAnthropicBatch(b))
		}
	}))
	p.handleStep(
		mux,
		"GET "+batches+"/{id}/results",
		Download,
		p.withBatch(requireEnded(func(w http.ResponseWriter, b *Batch) { _, _ = w.Write(b.results) })),
	)
	p.handleStep(mux, "DELETE "+batches+"/{id}", Delete, p.withBatch(requireEnded(func(w http.ResponseWriter, b *Batch) {
		b.isDeleted = true
		b.results = nil
		writeJSON(w, toAnthropicBatch(b))
	})))
}

func requireEnded(handle func(http.ResponseWriter, *Batch)) func(http.ResponseWriter, *Batch) {
	return func(w http.ResponseWriter, b *Batch) {
		if toAnthropicBatch(b).Status == "ended" {
			handle(w, b)
		} else {
			writeError(w, http.StatusBadRequest, "invalid_request_error", "The batch has not ended.")
		}
	}
}

func (p *Provider) createAnthropic(w http.ResponseWriter, r *http.Request) {
	content, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client disconnected while sending
	}
	b := &Batch{Header: r.Header, isAnthropic: true, endpoint: "/v1/messages"}
	valid := gjson.ValidBytes(content) && r.Header.Get("Anthropic-Version") != ""
	for _, row := range gjson.GetBytes(content, "requests").ForEach {
		b.Model = row.Get("params.model").Str
		valid = valid && customIDPattern.MatchString(row.Get("custom_id").Str)
		b.addRow(row.Get("custom_id").Str, row.Get("params").Raw)
	}
	p.withLock(func() {
		queued, _ := p.countQueued("")
		switch {
		case len(content) > cmp.Or(p.MaxBytes, 256_000_000):
			p.stats.OverLimit++
			writeError(w, http.StatusRequestEntityTooLarge, "request_too_large", "The request is too large.")
		case !valid || len(b.Rows) == 0 || len(b.Rows) > cmp.Or(p.MaxRows, 100_000) || b.hasDuplicateID():
			p.stats.OverLimit++
			writeError(w, http.StatusBadRequest, "invalid_request_error", "The batch breaks a rule.")
		case p.MaxQueuedRows > 0 && queued+len(b.Rows) > p.MaxQueuedRows:
			p.stats.Rejected++
			writeError(w, http.StatusTooManyRequests, "rate_limit_error", "Too many requests are in the processing queue.")
		default:
			b.ID = p.newID("msgbatch_")
			p.startBatch(b)
			writeJSON(w, toAnthropicBatch(b))
		}
	})
}

type messageBatch struct {
	ID         string         `json:"id"`
	Status     string         `json:"processing_status"`
	CreatedAt  time.Time      `json:"created_at"`
	Counts     map[string]int `json:"request_counts"`
	ResultsURL string         `json:"results_url,omitempty"`
}

func toAnthropicBatch(b *Batch) messageBatch {
	response := messageBatch{
		ID:        b.ID,
		Status:    b.Status,
		CreatedAt: b.createdAt,
		Counts:    map[string]int{"processing": len(b.Rows)},
	}
	switch b.Status {
	case inProgress:
	case "cancelling":
		response.Status = "canceling"
	default:
		response.Status = "ended"
		response.ResultsURL = "/v1/messages/batches/" + b.ID + "/results"
		response.Counts = map[string]int{"succeeded": b.succeeded, "errored": len(b.Rows) - b.succeeded}
	}
	return response
}

var errorTypes = map[int]string{
	http.StatusNotFound: "not_found_error",
	400:                 "invalid_request_error",
	402:                 "billing_error",
	429:                 "rate_limit_error",
	529:                 "overloaded_error",
}

func formatAnthropicLine(id string, status int, body string) string {
	result := `"succeeded","message":` + body
	if status != http.StatusOK {
		result = `"errored","error":{"type":"error","error":{"type":"` + cmp.Or(errorTypes[status], "api_error") +
			`","message":` + gjson.Get(body, "error.message").Raw + `},"request_id":null}`
	}
	return `{"custom_id":"` + id + `","result":{"type":` + result + "}}\n"
}
