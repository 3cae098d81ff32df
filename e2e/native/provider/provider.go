// Package provider is a fake of OpenAI's, Azure's and Anthropic's batch APIs. It enforces their limits and injects
// faults. A fake.Upstream responds to the rows and counts them, and also serves direct calls.
package provider

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/barge/barge/e2e/fake"
)

// Key is the only API key that a Provider accepts.
const Key = "provider-key-0123456789"

// Options configures a Provider. A limit of 0 means the real provider's limit, or none.
type Options struct {
	MaxRows, MaxBytes int // of one batch
	// MaxQueuedTokens limits the unfinished OpenAI batches of one model, and MaxQueuedRows all of Anthropic's.
	MaxQueuedTokens, MaxQueuedRows int
	// RowOutcome selects the outcome for the row with this id in its nth batch.
	RowOutcome func(row string, n int) RowOutcome
	// Reject fails a whole batch if it returns a code for one of its rows. With namesLine, the error has the row's
	// line number.
	Reject func(row string) (code string, namesLine bool)
	// FailBatch fails an OpenAI batch for an account's problem, if it returns a code. The batch first runs
	// runRowCount rows. Like Azure's, it has both errors and file ids.
	FailBatch func(model string) (code string, runRowCount int)
}

// Provider is a running fake.
type Provider struct {
	Origin string
	model  http.Handler
	server *httptest.Server
	Options

	mu               sync.Mutex
	script           Script
	pause            *pausePoint
	lastID           int
	files            map[string]*file
	batches          []*Batch // oldest first
	submitCountByRow map[string]int
	stats            Stats
}

// Stats holds a Provider's counters.
type Stats struct {
	DirectCalls     int // model calls outside the batch API
	Rejected        int // batches rejected because the queue was full
	OverLimit       int // batches that violated a documented limit
	Files           int // files that are not deleted
	Undeleted       int // message batches that are not deleted
	InProgress      int
	ExpiringUploads int // with Azure's expires_after
}

// Listen starts a Provider, which the caller must Close.
func Listen(model *fake.Upstream, options Options) *Provider {
	p := &Provider{model: model, Options: options, files: map[string]*file{}, submitCountByRow: map[string]int{}}
	mux := http.NewServeMux()
	p.registerOpenAIRoutes(mux)
	p.registerAnthropicRoutes(mux)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost { // a GET asks for a load signal
			p.withLock(func() { p.stats.DirectCalls++ })
		}
		model.ServeHTTP(w, r)
	})
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !hasKey(r) {
			writeError(w, http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided.")
			return
		}
		if route, azure := strings.CutPrefix(r.URL.Path, "/openai"); azure && r.URL.Query().Has("api-version") {
			r.URL.Path = "/v1" + route
		} else {
			r.URL.Path = route
		}
		mux.ServeHTTP(w, r)
	}))
	p.Origin = p.server.URL
	return p
}

func hasKey(r *http.Request) bool {
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	return bearer == Key || r.Header.Get("Api-Key") == Key || r.Header.Get("X-Api-Key") == Key
}

// Close stops the server and aborts the requests in flight.
func (p *Provider) Close() {
	p.ResumeProcessing()
	p.server.CloseClientConnections()
	p.server.Close()
}

func (p *Provider) withLock(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
}

func (p *Provider) newID(prefix string) string {
	p.lastID++
	return prefix + strconv.Itoa(p.lastID)
}

// Stats returns the counts so far.
func (p *Provider) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Files = len(p.files)
	for _, b := range p.batches {
		if b.isAnthropic && !b.isDeleted {
			stats.Undeleted++
		}
		if b.Status == inProgress {
			stats.InProgress++
		}
	}
	return stats
}

// Batches returns the accepted batches, oldest first.
func (p *Provider) Batches() (accepted []Batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.batches {
		if b.Status != failed {
			accepted = append(accepted, *b)
		}
	}
	return accepted
}

// DropBatch simulates the loss of a batch and its results.
func (p *Provider) DropBatch(id string) { p.withLock(func() { p.findBatch(id).isDeleted = true }) }

func (p *Provider) findBatch(id string) *Batch {
	if index := slices.IndexFunc(p.batches, func(b *Batch) bool { return b.ID == id && !b.isDeleted }); index >= 0 {
		return p.batches[index]
	}
	return nil
}
