package loadsignal_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/loadsignal"
)

const (
	slotsPath   = "/slots"
	loadsPath   = "/v1/loads?include=core"
	metricsPath = "/metrics"
	modelsPath  = "/v1/models"

	vllmMetrics = `# HELP vllm:num_requests_running Number of requests in model execution batches.
vllm:num_requests_running{engine="0",model_name="a {b} 7"} 200.0
vllm:num_requests_running{engine="1",model_name="a {b} 7"} 5e1 1700000000000
vllm:num_requests_waiting{engine="0",model_name="m"} 3.0
vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 3.0
vllm:kv_cache_usage_perc{engine="0"} 0.75
vllm:kv_cache_usage_perc{engine="1"} 0.5
vllm:generation_tokens_total 900
vllm:prefix_cache_queries_total{engine="0"} 1000.0
vllm:prefix_cache_hits_total{engine="0"} 800.0
`
	sglangLoads = `{"loads":[{"num_running_reqs":7,"num_waiting_reqs":1,"token_usage":0.25,"max_running_requests":48,` +
		`"num_used_tokens":90},{"num_running_reqs":2,"num_waiting_reqs":0,"max_running_requests":48}]}`
	llamaSlots = `[{"id":0,"is_processing":false},` +
		`{"id":1,"is_processing":true,"id_task":12,"next_token":[{"n_decoded":4}]}]`
)

// fakeServer responds with 404 to a path that bodies lacks.
type fakeServer struct {
	bodies         map[string]string
	status         int // replaces every response's, unless it is 0
	requestedPaths []string
}

func (s *fakeServer) get(_ context.Context, path string) (int, []byte, error) {
	s.requestedPaths = append(s.requestedPaths, path)
	body, isFound := s.bodies[path]
	switch {
	case s.status != 0:
		return s.status, nil, nil
	case !isFound:
		return http.StatusNotFound, nil, nil
	}
	return http.StatusOK, []byte(body), nil
}

func TestServersAreRecognizedOnce(t *testing.T) {
	for name, test := range map[string]struct {
		bodies   map[string]string
		expected loadsignal.Load
	}{
		"vLLM": {map[string]string{metricsPath: vllmMetrics, slotsPath: "<html>"}, loadsignal.Load{
			Running: 250, Waiting: 3, TokenUsage: 0.75, Progress: 900, PromptTokens: 1000, CachedTokens: 800,
			Lag: 50 * time.Millisecond,
		}},
		"SGLang": {map[string]string{loadsPath: sglangLoads, metricsPath: vllmMetrics}, loadsignal.Load{
			Running: 9, Waiting: 1, Capacity: 96, TokenUsage: 0.25, Progress: 90, Lag: 500 * time.Millisecond,
		}},
		"SGLang's metrics": {
			map[string]string{metricsPath: "sglang:num_running_reqs 4\nsglang:num_queue_reqs 2"},
			loadsignal.Load{Running: 4, Waiting: 2, Lag: time.Second},
		},
		"llama.cpp": {
			map[string]string{slotsPath: llamaSlots},
			loadsignal.Load{Running: 1, Capacity: 2, HasSlots: true, LastTaskID: 12, Progress: 16},
		},
	} {
		server := &fakeServer{bodies: test.bodies}
		reader := loadsignal.NewReader(server.get, false)
		for range 2 {
			server.requestedPaths = nil
			if actual, err := reader.Read(t.Context()); actual != test.expected || err != nil {
				t.Errorf("%s: Read = %+v, %v, expected %+v", name, actual, err, test.expected)
			}
		}
		if len(server.requestedPaths) != 1 {
			t.Errorf("%s: the second Read requested %v, expected one path", name, server.requestedPaths)
		}
	}
}

func TestMalformedSignalIsNoSignal(t *testing.T) {
	const waiting = "\nvllm:num_requests_waiting 0"
	for _, body := range []string{
		"", "{}", "[]", "[1]", "<html>", `[{"is_processing":"yes"}]`, `[{"is_processing":true}`, `{"loads":[]}`,
		`{"loads":[{"num_running_reqs":"1","num_waiting_reqs":0}]}`,
		`{"loads":[{"num_running_reqs":-1,"num_waiting_reqs":0}]}`,
		"vllm:num_requests_running 1", "vllm:num_requests_running NaN" + waiting, "vllm:num_requests_running 1e99" + waiting,
		"vllm:num_requests_running many" + waiting, "vllm:num_requests_running{}" + waiting,
		"vllm:num_requests_running 1\nvllm:kv_cache_usage_perc NaN" + waiting,
	} {
		server := &fakeServer{bodies: map[string]string{slotsPath: body, loadsPath: body, metricsPath: body}}
		if load, err := loadsignal.NewReader(server.get, false).Read(t.Context()); !errors.Is(err, loadsignal.ErrNoSignal) {
			t.Errorf("%q: Read = %+v, %v, expected ErrNoSignal", body, load, err)
		}
	}
}

func TestPossibleProviderIsAskedOnlyForItsModels(t *testing.T) {
	for owner, isPolled := range map[string]bool{"vllm": true, "some-provider": false} {
		models := `{"data":[{"owned_by":"` + owner + `"}]}`
		server := &fakeServer{bodies: map[string]string{modelsPath: models, metricsPath: vllmMetrics}}
		reader := loadsignal.NewReader(server.get, true)
		var err error
		for range 2 {
			_, err = reader.Read(t.Context())
		}
		if isPolled != (err == nil) || isPolled == slices.Equal(server.requestedPaths, []string{modelsPath}) {
			t.Errorf("%s: Read returned %v and requested %v", owner, err, server.requestedPaths)
		}
	}
}

func TestReplacedServerIsRecognizedAgain(t *testing.T) {
	server := &fakeServer{bodies: map[string]string{metricsPath: vllmMetrics}}
	reader := loadsignal.NewReader(server.get, false)
	if _, err := reader.Read(t.Context()); err != nil {
		t.Fatal(err)
	}
	server.bodies = map[string]string{slotsPath: llamaSlots}
	for _, server.status = range []int{http.StatusNotFound, http.StatusServiceUnavailable} {
		if _, err := reader.Read(t.Context()); err == nil || errors.Is(err, loadsignal.ErrNoSignal) {
			t.Errorf("status %d: Read returned %v, expected a transient error", server.status, err)
		}
	}
	server.status = 0
	if load, err := reader.Read(t.Context()); !load.HasSlots || err != nil {
		t.Errorf("Read = %+v, %v, expected slots", load, err)
	}
}

func FuzzLoadIsPlausible(f *testing.F) {
	for _, body := range []string{vllmMetrics, sglangLoads, llamaSlots} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		server := &fakeServer{bodies: map[string]string{slotsPath: body, loadsPath: body, metricsPath: body}}
		load, err := loadsignal.NewReader(server.get, false).Read(t.Context())
		isInRange := min(load.Running, load.Waiting, load.Capacity) >= 0 && load.TokenUsage >= 0 && load.Progress >= 0
		if err == nil && (!isInRange || load.HasSlots && load.Running > load.Capacity) {
			t.Errorf("Read = %+v", load)
		}
	})
}
