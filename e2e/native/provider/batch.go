package provider

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/barge/barge/e2e/fake"
)

const (
	inProgress = "in_progress"
	failed     = "failed"
	// pageSize is small, so that clients must paginate.
	pageSize = 3
)

// RowOutcome selects how the provider processes a row.
type RowOutcome int

// The values of RowOutcome.
const (
	Run     RowOutcome = iota
	Expire             // it is not run
	Lose               // it is run, and has no line
	Repeat             // it has two lines
	Corrupt            // its line is truncated
)

// Batch is a batch of either dialect.
type Batch struct {
	ID, Model string
	Status    string   // one of OpenAI's statuses
	Rows      []string // the ids in the rows' fake.Tag
	Header    http.Header

	isAnthropic           bool
	isDeleted             bool
	createdAt             time.Time
	endpoint              string
	requests              []request
	tokens, succeeded     int
	cancelled             chan struct{}
	metadata              map[string]string
	validationErrors      []validationError
	accountErrors         []validationError // become validationErrors when the batch ends
	inputFile             string
	outputFile, errorFile string
	results               []byte
}

type request struct{ id, body string }

type pausePoint struct {
	rowCount int
	released chan struct{}
}

// PauseProcessing makes each later batch stop after rowCount rows, until ResumeProcessing or its cancellation.
func (p *Provider) PauseProcessing(rowCount int) {
	p.withLock(func() { p.pause = &pausePoint{rowCount: rowCount, released: make(chan struct{})} })
}

// ResumeProcessing undoes PauseProcessing.
func (p *Provider) ResumeProcessing() {
	p.withLock(func() {
		if p.pause != nil {
			close(p.pause.released)
			p.pause = nil
		}
	})
}

func (b *Batch) addRow(id, body string) {
	_, tagged, _ := strings.Cut(body, "[[")
	name, _, _ := strings.Cut(tagged, "]]")
	b.requests = append(b.requests, request{id: id, body: body})
	b.Rows = append(b.Rows, name)
	b.tokens += len(body) / 4
}

func (b *Batch) hasDuplicateID() bool {
	seen := make(map[string]bool, len(b.requests))
	for _, r := range b.requests {
		seen[r.id] = true
	}
	return len(seen) < len(b.requests)
}

// countQueued returns the rows and tokens of the unfinished batches.
func (p *Provider) countQueued(model string) (rows, tokens int) {
	for _, b := range p.batches {
		if b.Status == inProgress && (b.isAnthropic || b.Model == model) {
			rows += len(b.Rows)
			tokens += b.tokens
		}
	}
	return rows, tokens
}

// startBatch requires p.mu.
func (p *Provider) startBatch(b *Batch) {
	b.Status = inProgress
	b.createdAt = time.Now()
	b.cancelled = make(chan struct{})
	p.batches = append(p.batches, b)
	if b.validationErrors != nil {
		b.Status = failed
		return
	}
	if p.FailBatch != nil {
		if code, runRowCount := p.FailBatch(b.Model); code != "" {
			b.accountErrors = []validationError{{Code: code, Message: "The account has a problem."}}
			b.requests = b.requests[:min(runRowCount, len(b.requests))]
		}
	}
	outcomes := make([]RowOutcome, len(b.Rows))
	for i := 0; i < len(outcomes) && p.RowOutcome != nil; i++ {
		p.submitCountByRow[b.Rows[i]]++
		outcomes[i] = p.RowOutcome(b.Rows[i], p.submitCountByRow[b.Rows[i]])
	}
	if b.accountErrors != nil {
		b.Status = "validating"
	}
	go p.runBatch(b, outcomes, p.pause)
}

// runBatch processes the rows, and stores their results in reverse order.
func (p *Provider) runBatch(b *Batch, outcomes []RowOutcome, pause *pausePoint) {
	var lines [2][]string // successes, and the rest
	status := "completed"
	succeeded := 0
	for i, r := range b.requests {
		if pause != nil && i == pause.rowCount {
			select {
			case <-pause.released:
			case <-b.cancelled:
				status = "cancelled"
			}
		}
		switch {
		case status == "cancelled":
			lines[1] = append(lines[1], b.formatNotRunLine(r.id, "batch_cancelled", "canceled"))
		case outcomes[i] == Expire:
			status = "expired"
			lines[1] = append(lines[1], b.formatNotRunLine(r.id, "batch_expired", "expired"))
		default:
			reply := httptest.NewRecorder()
			p.model.ServeHTTP(reply, &http.Request{
				Method:     http.MethodPost,
				URL:        &url.URL{Path: b.endpoint},
				RequestURI: b.endpoint,
				Header:     http.Header{fake.BatchHeader: {b.ID}},
				Body:       io.NopCloser(strings.NewReader(r.body)),
			})
			line := b.formatResultLine(r.id, reply.Code, reply.Body.String())
			to := &lines[1]
			if reply.Code == http.StatusOK {
				to = &lines[0]
				succeeded++
			}
			*to = append(*to, applyOutcome(outcomes[i], line)...)
		}
	}
	output := joinReversed(lines[0])
	errors := joinReversed(lines[1])
	p.withLock(func() {
		if b.accountErrors != nil {
			status = failed
			b.validationErrors = b.accountErrors
			errors = append(errors, `{"custom_id":null,"response":null,"error":{"code":"failed"}}`+"\n"...)
		}
		b.Status = status
		b.succeeded = succeeded
		b.requests = nil
		if b.isAnthropic {
			b.results = slices.Concat(errors, output)
		} else {
			b.outputFile = p.addFile("output", "batch_output", output)
			b.errorFile = p.addFile("errors", "batch_output", errors)
		}
	})
}

// applyOutcome returns the lines that the results file gets in place of line.
func applyOutcome(outcome RowOutcome, line string) []string {
	switch outcome {
	case Lose:
		return nil
	case Repeat:
		return []string{line, line}
	case Corrupt:
		return []string{line[:len(line)/2] + "\n"}
	default:
		return []string{line}
	}
}

func joinReversed(lines []string) []byte {
	var all bytes.Buffer
	for _, line := range slices.Backward(lines) {
		all.WriteString(line)
	}
	return all.Bytes()
}

// withBatch runs handle under the lock.
func (p *Provider) withBatch(handle func(http.ResponseWriter, *Batch)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p.withLock(func() {
			if b := p.findBatch(r.PathValue("id")); b != nil {
				handle(w, b)
			} else {
				writeError(w, http.StatusNotFound, "not_found", "No such batch.")
			}
		})
	}
}

func (b *Batch) cancel(w http.ResponseWriter) bool {
	if b.Status != inProgress {
		writeError(w, http.StatusConflict, "invalid_state", "The batch has ended.")
		return false
	}
	b.Status = "cancelling"
	close(b.cancelled)
	return true
}

type page[T any] struct {
	Data    []T  `json:"data"`
	HasMore bool `json:"has_more"`
}

func newListHandler[T any](p *Provider, convert func(*Batch) T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		afterID := cmp.Or(r.FormValue("after"), r.FormValue("after_id"))
		response := page[T]{Data: []T{}}
		p.withLock(func() {
			for _, b := range slices.Backward(p.batches) {
				switch {
				case afterID == b.ID:
					afterID = ""
				case afterID != "" || b.isDeleted:
				case len(response.Data) == pageSize:
					response.HasMore = true
				default:
					response.Data = append(response.Data, convert(b))
				}
			}
		})
		writeJSON(w, response)
	}
}
