package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/executor/internal/escrow"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/syncutil"
)

const (
	testBatchID    = "batch_1"
	testExecutorID = "executor-1"
	peerID         = "executor-2"
	maxTestRows    = 1000
)

var errInjected = errors.New("injected error")

// recordedCall is a call that a fake upstream received.
type recordedCall struct {
	upstream  string
	replica   string // its address
	row       int
	attempt   int // the number of calls for this row to any upstream, from 1
	inFlight  int // including this call
	startedAt time.Time
	request   *upstream.Request // nil for a control request
}

// responder returns the outcome of a call and how long the call takes.
type responder func(c recordedCall) (upstream.Outcome, time.Duration)

func newOutcome(kind upstream.Kind) upstream.Outcome {
	if kind == upstream.Succeeded {
		return upstream.Outcome{Response: result.Response{Status: 200, Body: []byte("{}")}}
	}
	outcome := upstream.Outcome{Kind: kind, Cause: result.Error{Code: kind.ErrorType(), Message: "injected failure"}}
	if kind == upstream.Rejected {
		outcome.Response = result.Response{Status: 400, Body: []byte("{}")}
	}
	return outcome
}

func succeedAfter(latency time.Duration) responder {
	return func(recordedCall) (upstream.Outcome, time.Duration) { return newOutcome(upstream.Succeeded), latency }
}

// fixture runs an Engine on fakes and a virtual clock. The model "m" runs on the upstream "main".
type fixture struct {
	*testing.T
	cfg          *config.Config
	main         *config.Upstream
	source       fakeRowSource
	store        fakeResultStore
	catalog      fakeCatalog
	peers        fakePeers
	resolver     fakeResolver
	maxOpenCalls int
	loadServer   *fakeLoadServer // nil for replicas that are not polled
	isDiskFull   atomic.Bool
	controlCount atomic.Int32
	messages     []*fakeMessage
	// shutDown cancels Run's context and waits for Run to return.
	shutDown func()

	mu       sync.Mutex
	calls    []recordedCall
	inFlight int
}

type noBudgets struct{}

func (noBudgets) FindAccount(string) *escrow.Account { return nil }
func (noBudgets) Refreshed() <-chan struct{}         { return nil }

// runTest calls test in a synctest bubble. The test changes the configuration, and then calls start.
func runTest(t *testing.T, test func(f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, cfg: config.Default()}
		f.main = f.addUpstream("main")
		f.cfg.Models = []config.Model{{Name: "m", Upstream: "main"}}
		f.source.messages = make(chan jetstream.Msg, maxTestRows)
		f.source.requeues = make(chan bus.Requeue, maxTestRows)
		f.peers.heartbeats = map[string]membership.Heartbeat{}
		f.catalog.changed = syncutil.NewSignal()
		f.catalog.record = &batch.Record{
			ID: testBatchID, Total: maxTestRows, Models: []rows.ModelUse{{Name: "m"}}, CreatedAt: time.Now(),
		}
		f.catalog.record.Start(time.Now())
		test(f)
	})
}

func (f *fixture) addUpstream(name string) *config.Upstream {
	settings := config.NewUpstream(name, config.TypeOpenAI, "http://unused.invalid")
	settings.MaxConcurrency = 2
	settings.MaxAttempts = 3
	f.cfg.Upstreams[name] = settings
	return settings
}

func (f *fixture) start(respond responder) {
	engine := New(Dependencies{
		Buffers:        buffer.NewPool(f.cfg.Limits.BufferBytes),
		ExecutorID:     testExecutorID,
		Config:         config.NewLive(f.cfg),
		Log:            slog.New(slog.DiscardHandler),
		Rows:           &f.source,
		Results:        &f.store,
		Catalog:        &f.catalog,
		Peers:          &f.peers,
		Resolver:       &f.resolver,
		MaxOpenCalls:   f.maxOpenCalls,
		Budgets:        noBudgets{},
		ScanStoredRows: f.store.scanRows,
		HasDiskSpace:   func(int) bool { return true },
		CheckDisk: func() error {
			if f.isDiskFull.Load() {
				return errInjected
			}
			return nil
		},
		NewCaller: func(settings *config.Upstream, _ int64) Caller {
			caller := fakeCaller{fixture: f, upstreamName: settings.Name, respond: respond}
			if f.loadServer != nil {
				return loadCaller{fakeCaller: caller, server: f.loadServer}
			}
			return caller
		},
	})
	ctx, cancel := context.WithCancel(f.Context())
	ready := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		if err := engine.Run(ctx, func() { close(ready) }); err != nil {
			f.Errorf("Run returned %v", err)
		}
	})
	f.shutDown = func() {
		cancel()
		running.Wait()
	}
	f.Cleanup(f.shutDown)
	<-ready
}

type fakeCaller struct {
	fixture      *fixture
	upstreamName string
	respond      responder
}

func (fakeCaller) Close() {}

// Control fails as a call for row 0 would.
func (c fakeCaller) Control(
	ctx context.Context,
	endpoint discovery.Endpoint,
	_ *upstream.Request,
) upstream.ControlOutcome {
	c.fixture.controlCount.Add(1)
	outcome, latency := c.respond(recordedCall{upstream: c.upstreamName, replica: endpoint.Address()})
	if syncutil.Sleep(ctx, min(latency, time.Millisecond)) != nil {
		outcome = newOutcome(upstream.Aborted)
	}
	return upstream.ControlOutcome{Outcome: outcome}
}

func (c fakeCaller) Call(ctx context.Context, endpoint discovery.Endpoint, request *upstream.Request) upstream.Outcome {
	f := c.fixture
	recorded := recordedCall{upstream: c.upstreamName, replica: endpoint.Address(), attempt: 1, startedAt: time.Now()}
	recorded.request = new(*request)
	recorded.row = int(gjson.GetBytes(request.Body, "row").Int())
	f.mu.Lock()
	for _, earlier := range f.calls {
		if earlier.row == recorded.row {
			recorded.attempt++
		}
	}
	f.inFlight++
	recorded.inFlight = f.inFlight
	f.calls = append(f.calls, recorded)
	f.mu.Unlock()

	outcome, latency := c.respond(recorded)
	if syncutil.Sleep(ctx, latency) != nil {
		outcome = newOutcome(upstream.Aborted)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inFlight--
	return outcome
}

// newMessage returns the first delivery of a message with the rows from first to last.
func newMessage(first, last int) *fakeMessage {
	message := &fakeMessage{subject: bus.RowSubject(0, "main", testBatchID), deliveryCount: 1}
	for number := first; number <= last; number++ {
		line := fmt.Appendf(nil, `{"custom_id":"r%d","body":{"model":"m","row":%[1]d}}`, number)
		message.data = bus.Row{Number: number, Size: len(line), Line: line}.Append(message.data)
	}
	return message
}

func (f *fixture) publish(message *fakeMessage) {
	f.messages = append(f.messages, message)
	f.source.messages <- message
}

// publishRows publishes one message for each row from first to last.
func (f *fixture) publishRows(first, last int) {
	for number := first; number <= last; number++ {
		f.publish(newMessage(number, number))
	}
}

// advanceClock returns when duration has passed and every goroutine is blocked.
func (f *fixture) advanceClock(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func (f *fixture) updateRecord(change func(*batch.Record, time.Time) error) {
	f.Helper()
	if err := f.catalog.updateRecord(func(record *batch.Record) error { return change(record, time.Now()) }); err != nil {
		f.Fatal(err)
	}
	synctest.Wait()
}

func (f *fixture) listCalls() []recordedCall {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

func (f *fixture) getSuspensionReason() batch.WaitReason {
	if suspension := f.peers.getHeartbeat(testExecutorID).Upstreams["main"].Suspension; suspension != nil {
		return suspension.Reason
	}
	return ""
}

func (f *fixture) assertEqual(name string, actual, expected any) {
	f.Helper()
	if !reflect.DeepEqual(actual, expected) {
		f.Errorf("%s: got %v, expected %v", name, actual, expected)
	}
}

func (f *fixture) assertCallCount(expected int) {
	f.Helper()
	f.assertEqual("call count", len(f.listCalls()), expected)
}

// counts is how often each value occurs.
type counts map[string]int

// assertAcks counts the acknowledged messages by action. A message with two acks has a key such as "ack+nak".
func (f *fixture) assertAcks(expected counts) {
	f.Helper()
	actual := counts{}
	for _, message := range f.messages {
		message.mu.Lock()
		if len(message.acks) > 0 {
			actual[strings.Join(message.acks, "+")]++
		}
		message.mu.Unlock()
	}
	f.assertEqual("acks", actual, expected)
}

// assertResults counts the stored results by "model/attempts/error code", and checks that no row has two.
func (f *fixture) assertResults(expected counts) {
	f.Helper()
	actual := counts{}
	isStored := map[int]bool{}
	for _, r := range f.store.list() {
		if isStored[r.Row] {
			f.Errorf("row %d has two results", r.Row)
		}
		isStored[r.Row] = true
		attempts := gjson.GetBytes(r.Line, "generation.attempts").Int()
		actual[strings.TrimSuffix(fmt.Sprintf("%s/%d/%s", r.Model, attempts, r.Cause.Code), "/")]++
	}
	f.assertEqual("results", actual, expected)
}
