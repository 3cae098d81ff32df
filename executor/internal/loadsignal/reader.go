// Package loadsignal recognizes vLLM, SGLang and llama.cpp, and reads the load that they report.
package loadsignal

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

// ErrNoSignal means that the server responds, and offers no valid load signal.
var ErrNoSignal = errors.New("the server reports no load")

// Load is a server's report of the requests of all its clients. Counts are of sequences.
type Load struct {
	Running, Waiting int
	// Capacity is the maximum of Running, or 0 if the server does not report it.
	Capacity int
	// TokenUsage is the fraction of the KV cache that running sequences use, or 0 if the server does not report it.
	TokenUsage float64
	// Progress changes while the server works. It is 0 if the server reports nothing suitable.
	Progress float64
	// Lag is the maximum age of the counts when the server sends them.
	Lag time.Duration
	// PromptTokens and CachedTokens are totals since the server started, or 0 if it does not report them.
	PromptTokens, CachedTokens float64

	// HasSlots means that each of Capacity slots has its own prefix cache, and that Waiting is not reported.
	HasSlots bool
	// LastTaskID changes whenever a slot starts a request.
	LastTaskID int64
}

// GetFunc sends a GET request for path, which is relative to a replica's base URL without its API version. It returns
// an error only if no complete response arrived.
type GetFunc func(ctx context.Context, path string) (status int, body []byte, err error)

// A source is a route that reports load. parse returns false for a body of any other form.
type source struct {
	path  string
	parse func(body []byte) (load Load, ok bool)
}

// sources is in order of preference, since SGLang and llama.cpp can also serve /metrics, with less detail.
var sources = []source{
	{path: "/slots", parse: parseSlots},
	{path: "/v1/loads?include=core", parse: parseLoads},
	{path: "/metrics", parse: parseMetrics},
}

// Reader reads the load of one replica. It is not safe for concurrent use.
type Reader struct {
	get               GetFunc
	needsConfirmation bool
	isHosted          bool    // according to the list of models
	source            *source // nil until the server is recognized
}

// NewReader returns a Reader that sends its requests through get. If mayBeHosted is true, it requests only the
// standard list of models, once, unless that names a supported server as its owner.
func NewReader(get GetFunc, mayBeHosted bool) *Reader {
	return &Reader{get: get, needsConfirmation: mayBeHosted}
}

// Read returns the current load. The first call, and each after an error, recognizes the server.
func (r *Reader) Read(ctx context.Context) (Load, error) {
	if r.source != nil {
		load, err := r.readSource(ctx, r.source)
		if err != nil {
			r.source = nil
			return Load{}, fmt.Errorf("the load signal has failed: %v", err) //nolint:errorlint // it is not ErrNoSignal yet
		}
		return load, nil
	}
	if r.needsConfirmation {
		if err := r.confirmSelfHosted(ctx); err != nil {
			return Load{}, err
		}
		r.needsConfirmation = false
	}
	for index := range sources {
		load, err := r.readSource(ctx, &sources[index])
		if err == nil {
			r.source = &sources[index]
		}
		if !errors.Is(err, ErrNoSignal) {
			return load, err
		}
	}
	return Load{}, ErrNoSignal
}

func (r *Reader) readSource(ctx context.Context, s *source) (Load, error) {
	body, err := r.getBody(ctx, s.path)
	if err != nil {
		return Load{}, err
	}
	load, ok := s.parse(body)
	if !ok || !load.isPlausible() {
		return Load{}, ErrNoSignal
	}
	return load, nil
}

func (r *Reader) confirmSelfHosted(ctx context.Context) error {
	if r.isHosted {
		return ErrNoSignal
	}
	body, err := r.getBody(ctx, "/v1/models")
	if err != nil {
		return err
	}
	if !slices.Contains([]string{"vllm", "sglang", "llamacpp"}, gjson.GetBytes(body, "data.0.owned_by").Str) {
		r.isHosted = true
		return ErrNoSignal
	}
	return nil
}

// getBody returns ErrNoSignal for any status but 200, except those of a server that is starting or unreachable.
func (r *Reader) getBody(ctx context.Context, path string) ([]byte, error) {
	status, body, err := r.get(ctx, path)
	switch {
	case err != nil:
		return nil, err
	case status == http.StatusOK:
		return body, nil
	case status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
		return nil, fmt.Errorf("GET %s returned status %d", path, status)
	default:
		return nil, ErrNoSignal
	}
}

// maxCount is the highest plausible number of sequences.
const maxCount = 1 << 24

// toCount returns -1 unless value is from 0 to maxCount.
func toCount(value float64) int {
	if value >= 0 && value <= maxCount {
		return int(value)
	}
	return -1
}

// isPlausible is false for NaN too.
func (l Load) isPlausible() bool {
	const maxTotal = 1e30
	return min(l.Running, l.Waiting, l.Capacity) >= 0 && l.TokenUsage >= 0 && l.TokenUsage <= 2 &&
		min(l.Progress, l.PromptTokens, l.CachedTokens) >= 0 && max(l.Progress, l.PromptTokens, l.CachedTokens) < maxTotal
}
