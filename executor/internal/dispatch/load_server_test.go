package dispatch

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/syncutil"
)

// fakeLoadServer reports the calls of each replica as llama.cpp does, or as vLLM does if hasQueue is true.
type fakeLoadServer struct {
	capacity int
	hasQueue bool

	mu         sync.Mutex
	inFlight   map[string]int // by replica
	otherCount int            // requests of other clients, on each replica
	isBroken   bool           // it responds with garbage
	paths      []string
}

func (s *fakeLoadServer) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *fakeLoadServer) getInFlight() (inFlight []int) {
	s.update(func() { inFlight = slices.Sorted(maps.Values(s.inFlight)) })
	return inFlight
}

func (s *fakeLoadServer) listPaths() (paths []string) {
	s.update(func() { paths = slices.Clone(s.paths) })
	return paths
}

type loadCaller struct {
	fakeCaller
	server *fakeLoadServer
}

func (c loadCaller) Call(ctx context.Context, replica discovery.Endpoint, request *upstream.Request) upstream.Outcome {
	c.server.update(func() { c.server.inFlight[replica.Address()]++ })
	defer c.server.update(func() { c.server.inFlight[replica.Address()]-- })
	return c.fakeCaller.Call(ctx, replica, request)
}

func (c loadCaller) Get(ctx context.Context, replica discovery.Endpoint, path string) (int, []byte, error) {
	if err := syncutil.Sleep(ctx, time.Millisecond); err != nil {
		return 0, nil, err
	}
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paths = append(s.paths, path)
	total := s.inFlight[replica.Address()] + s.otherCount
	running := min(total, s.capacity)
	switch {
	case s.isBroken:
		return http.StatusOK, []byte("<html>"), nil
	case path == "/metrics" && s.hasQueue:
		const format = "vllm:num_requests_running %d\nvllm:num_requests_waiting %d\n"
		return http.StatusOK, fmt.Appendf(nil, format, running, total-running), nil
	case path == "/slots" && !s.hasQueue:
		slots := slices.Repeat([]string{`{"is_processing":true}`}, running)
		slots = append(slots, slices.Repeat([]string{`{"is_processing":false}`}, s.capacity-running)...)
		return http.StatusOK, []byte("[" + strings.Join(slots, ",") + "]"), nil
	}
	return http.StatusNotFound, nil, nil
}

func (f *fixture) addLoadServer(replicaCount, capacity int) *fakeLoadServer {
	f.main.MaxConcurrency = 0
	f.main.BaseURLs = nil
	for index := range replicaCount {
		f.main.BaseURLs = append(f.main.BaseURLs, fmt.Sprintf("http://replica-%d.invalid", index))
	}
	f.loadServer = &fakeLoadServer{capacity: capacity, inFlight: map[string]int{}}
	return f.loadServer
}

// publishGroups publishes one message for each of groupCount prefix groups.
func (f *fixture) publishGroups(groupCount, groupSize int) {
	for group := range groupCount {
		message := newMessage(group*groupSize+1, (group+1)*groupSize)
		published, _ := bus.ParseRows(message.data)
		message.data = nil
		for _, r := range published {
			r.PrefixKey = uint32(group + 1)
			message.data = r.Append(message.data)
		}
		f.publish(message)
	}
}
