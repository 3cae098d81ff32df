package dispatch

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/executor/internal/escrow"
	"github.com/barge/barge/executor/internal/resultwriter"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/telemetry"
)

// Dependencies is everything outside the package that an Engine uses.
type Dependencies struct {
	ExecutorID string
	// IsOnlyExecutor is true if no other executor can exist, as with an embedded NATS server.
	IsOnlyExecutor bool
	// MaxOpenCalls bounds the calls in flight to upstreams that have no max_concurrency. 0 is no bound.
	MaxOpenCalls int

	Config    *config.Live
	Log       *slog.Logger
	Telemetry telemetry.Service
	Buffers   *buffer.Pool

	Rows     RowSource
	Results  resultwriter.Store
	Catalog  Catalog
	Peers    Peers
	Budgets  Budgets
	Resolver discovery.Resolver

	// ScanStoredRows visits the rows of a batch whose results were stored after a sequence of RESULTS. It returns the
	// sequence at which the next scan continues.
	ScanStoredRows func(ctx context.Context, batchID string, after uint64, visit func(row int)) (uint64, error)
	// CheckDisk returns an error while there is too little free space to start calls.
	CheckDisk func() error
	// HasDiskSpace reports whether a call may start while rowCount rows are in flight or unstored.
	HasDiskSpace func(rowCount int) bool
	// NewCaller returns the Caller for an upstream. It is called again when a reload changes either argument.
	NewCaller func(settings *config.Upstream, maxResponseBytes int64) Caller
}

// RowSource delivers rows from the producer. Its Publish methods do not block, and their messages may be lost.
type RowSource interface {
	// OpenConsumer returns the function that pulls from the queue of one upstream.
	OpenConsumer(ctx context.Context, upstreamName string, ackWait time.Duration) (FetchFunc, error)
	// ReadLine reads the line of a row that is too large for a message.
	ReadLine(ctx context.Context, input batch.BlobRef, offset int64, size int) ([]byte, error)
	PublishDemand(bus.Demand)
	PublishRequeue(bus.Requeue)
}

// FetchFunc pulls up to maxMessages. The pull ends within about a second, or when ctx is cancelled.
type FetchFunc func(ctx context.Context, maxMessages int) (jetstream.MessageBatch, error)

// Catalog is the local mirror of the batch records. Only Sync blocks.
type Catalog interface {
	// Active returns nil for a batch that has ended or does not exist.
	Active(batchID string) *batch.Record
	AllActive() []*batch.Record
	Revision() uint64
	// Sync waits until the mirror has every change that was stored before the call.
	Sync(ctx context.Context) error
	Subscribe() RecordSubscription
}

// RecordSubscription delivers changes to batch records in order of revision.
type RecordSubscription struct {
	Ready <-chan struct{} // signalled when Take has records
	Take  func() []*batch.Record
	Close func()
}

// Peers exchanges heartbeats with the other executors. See [membership.Tracker].
type Peers interface {
	LiveExecutors() []membership.Heartbeat
	HeartbeatReceived() <-chan struct{}
	IsInFlightElsewhere(executorID, batchID string) func(row int) bool
	PublishHeartbeat(membership.Heartbeat)
	RequestHeartbeats()
	SubscribeHeartbeatRequests(handle func()) (unsubscribe func(), err error)
}

// Budgets has the accounts of the workspaces that have a budget. See [escrow.Manager].
type Budgets interface {
	FindAccount(workspace string) *escrow.Account
	Refreshed() <-chan struct{}
}

// Caller makes the calls to one upstream. See [upstream.Client].
type Caller interface {
	Call(ctx context.Context, endpoint discovery.Endpoint, request *upstream.Request) upstream.Outcome
	Control(ctx context.Context, endpoint discovery.Endpoint, request *upstream.Request) upstream.ControlOutcome
	// Close releases idle connections. Calls in flight continue.
	Close()
}

// LoadSource is an optional interface of a Caller, through which the load of its replicas is read.
type LoadSource interface {
	Get(ctx context.Context, endpoint discovery.Endpoint, path string) (status int, body []byte, err error)
}
