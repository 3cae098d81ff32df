package native

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/result"
)

const (
	// batchDuration is how long a batch runs at the fakeProvider.
	batchDuration = 10 * time.Second
	// controlPrompt replaces the prompt of a control row.
	controlPrompt = "control"
	successBody   = `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":"ok"}}],` +
		`"usage":{"prompt_tokens":3,"completion_tokens":2}}`
)

type fakeRow struct{ id, model, prompt string }

type fakeBatch struct {
	id, marker    string
	rows          []fakeRow
	createdAt     time.Time
	isCancelled   bool
	isLost        bool
	downloadCount int
}

func (b *fakeBatch) isEnded() bool { return b.isCancelled || time.Since(b.createdAt) >= batchDuration }

// fakeProvider is an in-memory provider.API. Tests set its hooks before the leader starts. Hooks run with mu held.
type fakeProvider struct {
	ignoresMarkers bool // as Anthropic does
	// beforeCreate fails a create before it has any effect.
	beforeCreate func(rows []fakeRow) error
	// afterCreate fails a create that has made its batch.
	afterCreate func(created *fakeBatch) error
	// getStatus returns the HTTP status of a row. The default is 200.
	getStatus func(row fakeRow) int
	// truncateDownload returns the number of lines to deliver, and the download's error.
	truncateDownload func(downloaded *fakeBatch) (lineCount int, err error)

	mu             sync.Mutex
	batches        []*fakeBatch // oldest first
	removedMarkers []string
}

func newProviderError(kind upstream.Kind, status int, code string) error {
	return &provider.Error{Kind: kind, Response: result.Response{Status: status}, Cause: result.Error{Code: code}}
}

var errConnectionLost = newProviderError(upstream.ConnectionLost, 0, "connection_lost")

func (p *fakeProvider) withLock(action func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	action()
}

// listSubmissions returns the prompts of each batch that was created, and therefore billed.
func (p *fakeProvider) listSubmissions() (submissions []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, created := range p.batches {
		var prompts []string
		for _, row := range created.rows {
			prompts = append(prompts, row.prompt)
		}
		submissions = append(submissions, strings.Join(prompts, " "))
	}
	return submissions
}

func (p *fakeProvider) addBatch(marker string, rows []fakeRow) *fakeBatch {
	created := &fakeBatch{id: fmt.Sprint("provider_", len(p.batches)), marker: marker, rows: rows, createdAt: time.Now()}
	p.batches = append(p.batches, created)
	return created
}

func (p *fakeProvider) findBatch(id string) (*fakeBatch, error) {
	index := slices.IndexFunc(p.batches, func(b *fakeBatch) bool { return b.id == id && !b.isLost })
	if index < 0 {
		return nil, newProviderError(upstream.Rejected, http.StatusNotFound, "not_found")
	}
	return p.batches[index], nil
}

func (p *fakeProvider) describeBatch(b *fakeBatch) provider.Batch {
	described := provider.Batch{ID: b.id, Status: "in_progress", CreatedAt: b.createdAt, Rows: len(b.rows), Accepted: true}
	if !p.ignoresMarkers {
		described.Marked = true
		described.Marker = b.marker
	}
	if b.isEnded() {
		described.Status = "completed"
		described.Ended = true
		described.Files = []string{b.id}
	}
	if b.isCancelled {
		described.Status = statusCancelled
	}
	return described
}

func (p *fakeProvider) Limits() provider.Limits { return provider.Limits{Rows: 1000, Bytes: 1 << 20} }

func (p *fakeProvider) CreateTimeout() time.Duration { return time.Minute }

func (p *fakeProvider) AppendRow(content []byte, _ bool, id, _ string, body []byte) []byte {
	return fmt.Appendf(content, "%s %s\n", id, body)
}

func (p *fakeProvider) Upload(context.Context, *provider.CreateRequest) (string, error) {
	return "", nil
}

func (p *fakeProvider) Create(_ context.Context, request *provider.CreateRequest) (provider.Batch, error) {
	content, err := io.ReadAll(request.Content)
	if err != nil {
		return provider.Batch{}, err
	}
	var rows []fakeRow
	for line := range bytes.Lines(content) {
		id, body, _ := strings.Cut(string(line), " ")
		prompt := gjson.Get(body, "messages.0.content").Str
		if strings.HasSuffix(id, "-0") {
			prompt = controlPrompt
		}
		rows = append(rows, fakeRow{id: id, model: gjson.Get(body, "model").Str, prompt: prompt})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.beforeCreate != nil {
		if err := p.beforeCreate(rows); err != nil {
			return provider.Batch{}, err
		}
	}
	created := p.addBatch(request.Marker, rows)
	if p.afterCreate != nil {
		if err := p.afterCreate(created); err != nil {
			return provider.Batch{}, err
		}
	}
	return p.describeBatch(created), nil
}

func (p *fakeProvider) Get(_ context.Context, id string) (provider.Batch, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, err := p.findBatch(id)
	if err != nil {
		return provider.Batch{}, err
	}
	return p.describeBatch(found), nil
}

// Cancel ends a batch after its first row.
func (p *fakeProvider) Cancel(_ context.Context, id string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, err := p.findBatch(id)
	if err == nil {
		found.isCancelled = true
	}
	return err
}

// List returns one batch a page, to exercise pagination.
func (p *fakeProvider) List(_ context.Context, afterID string) (page []provider.Batch, hasMore bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	isAfterCursor := afterID == ""
	for index, listed := range slices.Backward(p.batches) {
		if isAfterCursor && !listed.isLost {
			return []provider.Batch{p.describeBatch(listed)}, index > 0, nil
		}
		isAfterCursor = isAfterCursor || listed.id == afterID
	}
	return nil, false, nil
}

func (p *fakeProvider) Results(
	_ context.Context,
	file string,
	visit func(provider.Line) error,
) (stats provider.DownloadStats, err error) {
	lines, downloadErr := p.buildResultLines(file)
	for _, line := range lines {
		stats.Lines++
		if err := visit(line); err != nil {
			return stats, err
		}
	}
	return stats, downloadErr
}

// buildResultLines returns the lines in reverse row order.
func (p *fakeProvider) buildResultLines(file string) (lines []provider.Line, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, err := p.findBatch(file)
	if err != nil {
		return nil, err
	}
	for index, row := range slices.Backward(found.rows) {
		line := provider.Line{ID: row.id, Outcome: provider.Responded, Status: http.StatusOK, Body: []byte(successBody)}
		if p.getStatus != nil {
			line.Status = p.getStatus(row)
		}
		if line.Status != http.StatusOK {
			line.Body = []byte(`{"error":{"message":"failure"}}`)
		}
		if found.isCancelled && index > 0 {
			line = provider.Line{ID: row.id, Outcome: provider.Cancelled}
		}
		lines = append(lines, line)
	}
	found.downloadCount++
	if p.truncateDownload == nil {
		return lines, nil
	}
	lineCount, err := p.truncateDownload(found)
	return lines[:min(lineCount, len(lines))], err
}

func (p *fakeProvider) Remove(_ context.Context, artifacts provider.Artifacts) error {
	p.withLock(func() { p.removedMarkers = append(p.removedMarkers, artifacts.Marker) })
	return nil
}
