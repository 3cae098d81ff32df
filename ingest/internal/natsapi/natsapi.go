// Package natsapi serves callers on NATS. Like the HTTP gateway it is an adapter:
// each request becomes an operation of package api or a read of package export.
package natsapi

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/micro"

	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/audit"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/rpc"
)

// shutdownTimeout is how long a shutdown waits for requests in progress before it cancels them.
const shutdownTimeout = 5 * time.Second

// Dependencies are what the NATS API uses. All fields are required.
type Dependencies struct {
	Config  *config.Live
	Log     *slog.Logger
	Bus     *bus.Bus
	RPC     *rpc.Client
	Results *export.Source
	Buffers *buffer.Pool
}

type server struct {
	config     *config.Live
	log        *slog.Logger
	bus        *bus.Bus
	rpc        *rpc.Client
	results    *export.Source
	buffers    *buffer.Pool
	events     *events.Stream
	rejections rejectionStore
	loginLog   *audit.LoginLog
	inflight   inflightLimiter
	largeLines *lru.Cache[lineKey, []byte]

	taskCtx  context.Context // is cancelled shutdownTimeout after a shutdown begins
	mu       sync.Mutex
	isClosed bool
	tasks    sync.WaitGroup
}

// Start serves requests and durable submits. Call stop once ctx has ended.
func Start(ctx context.Context, deps Dependencies) (stop func(), err error) {
	eventStream, err := events.Open(ctx, deps.Bus)
	if err != nil {
		return nil, err
	}
	largeLines, err := lru.New[lineKey, []byte](maxCachedLargeLines)
	if err != nil {
		return nil, err
	}
	taskCtx, cancelTasks := context.WithCancel(context.WithoutCancel(ctx))
	s := &server{
		config: deps.Config, log: deps.Log, bus: deps.Bus, rpc: deps.RPC, results: deps.Results, buffers: deps.Buffers,
		events: eventStream, rejections: newRejectionStore(deps.Bus), largeLines: largeLines, taskCtx: taskCtx,
		loginLog: audit.NewLoginLog(deps.Log),
	}
	microService, err := s.listen()
	if err != nil {
		cancelTasks()
		return nil, fmt.Errorf("start the NATS API: %w", err)
	}
	s.tasks.Go(func() { s.consumeSubmits(ctx) })
	return func() {
		_ = microService.Stop() // it fails only on a closed connection
		s.mu.Lock()
		s.isClosed = true
		s.mu.Unlock()
		defer cancelTasks()
		defer time.AfterFunc(shutdownTimeout, cancelTasks).Stop()
		s.tasks.Wait()
	}, nil
}

func (s *server) listen() (micro.Service, error) {
	microService, err := micro.AddService(s.bus.Conn, micro.Config{
		Name: accounts.ServiceName, Version: "1.0.0", Description: "Batches of LLM requests",
		QueueGroup: bus.QueueGroup,
	})
	if err != nil {
		return nil, err
	}
	for name, handle := range s.listEndpoints() {
		err := microService.AddEndpoint(strings.ReplaceAll(name, ".", "-"),
			micro.HandlerFunc(func(msg micro.Request) { s.dispatch(msg, handle) }),
			micro.WithEndpointSubject(accounts.CallSubject(name)),
			micro.WithEndpointMetadata(map[string]string{"subject": "barge.v1." + name}))
		if err != nil {
			_ = microService.Stop()
			return nil, err
		}
	}
	return microService, s.bus.Conn.Flush()
}

// startTask runs task in a new goroutine, so that it does not block its subscription's
// later messages. During a shutdown it returns false instead.
func (s *server) startTask(task func(context.Context)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isClosed {
		s.tasks.Go(func() { task(s.taskCtx) })
	}
	return !s.isClosed
}
