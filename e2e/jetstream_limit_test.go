package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/bus"
)

const storageLimitBytes = 32 << 20

// startLargeResponses starts an upstream whose responses are incompressible, and too large for a group of results.
func startLargeResponses(t *testing.T) *fake.Upstream {
	return fake.Start(t, fake.Options{Script: func(call fake.Call) fake.Reply {
		if call.Row == "marker" {
			return fake.Reply{}
		}
		return fake.Reply{Text: harness.GenerateRandomText(uint64(call.Number), 300<<10)}
	}})
}

// checkOversizedBatchEnds runs a batch whose results exceed the 32 MiB of server, and checks that it stalls, ends
// with every response when it is cancelled, and frees its space when it is deleted.
func checkOversizedBatchEnds(t *testing.T, server *harness.Server, upstream *fake.Upstream) {
	t.Helper()
	rowIDs, file := generateRows(200)
	id := server.Submit(file).ID
	server.AwaitWaiting(id, "stalled")
	awaitLowDisk(t, server)
	assertRejected(t, tryUpload(t, server.Client, "more.jsonl", file), http.StatusInsufficientStorage, "running batches")
	harness.AssertEqual(t, "barge_disk_full", server.Metrics().Sum("barge_disk_full"), 1)

	server.Act(id, "cancel")
	ended := server.AwaitStatus(id, "cancelled")
	harness.AssertEqual(t, "stored responses", ended.Counts.Completed, upstream.Stats().Calls)
	harness.AssertEqual(t, "rows in the files", len(server.Results(id)), len(rowIDs))
	server.DoOK(http.MethodDelete, "/v1/batches/"+id, nil)
	harness.WaitUntil(t, "input to be accepted", func() bool {
		return tryUpload(t, server.Client, "more.jsonl", file).Status == http.StatusOK
	})
	runBarrierBatch(server.Client)
}

// serveOnSmallJetStream first creates the stream of submits, whose usual max_bytes would exceed the limit.
func serveOnSmallJetStream(t *testing.T, external *natsserver.Server, upstream *fake.Upstream) *harness.Server {
	t.Helper()
	submits := jetstream.StreamConfig{
		Name: accounts.SubmitStream("default"), Retention: jetstream.WorkQueuePolicy, MaxBytes: 1 << 20,
	}
	bus.SetStoredSubjects(&submits, "submit.default.*")
	bus.SetFormat(&submits)
	harness.Must(harness.JetStream(t, external.ClientURL()).CreateStream(t.Context(), submits))(t)
	return harness.Serve(t, harness.Options{Upstream: upstream.URL, Args: []string{"--nats", external.ClientURL()}})
}

func TestJetStreamLimitStopsInputAndCallsFirst(t *testing.T) {
	t.Parallel()
	external := harness.StartNATS(t, func(options *natsserver.Options) { options.JetStreamMaxStore = storageLimitBytes })
	upstream := startLargeResponses(t)
	server := serveOnSmallJetStream(t, external, upstream)
	limitBytes := server.Metrics().Sum("barge_jetstream_storage_limit_bytes")
	harness.AssertEqual(t, "the limit", limitBytes, storageLimitBytes)
	checkOversizedBatchEnds(t, server, upstream)
}

func TestCancelAndDeleteWorkAtTheAccountLimit(t *testing.T) {
	t.Parallel()
	external := harness.StartNATS(t)
	limits := natsserver.JetStreamAccountLimits{
		MaxStore: 8 << 20, MaxMemory: -1, MaxStreams: -1, MaxConsumers: -1, MaxAckPending: -1,
	}
	harness.RequireNoError(t, external.GlobalAccount().UpdateJetStreamLimits(
		map[string]natsserver.JetStreamAccountLimits{"": limits}))
	upstream := fake.Start(t, fake.Options{Script: replyAfterCalls(0, hangingReply)})
	server := serveOnSmallJetStream(t, external, upstream)
	id := server.Create(harness.Inline(harness.Model, "a")).ID

	js := harness.JetStream(t, external.ClientURL())
	other := harness.Must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "OTHER"}))(t)
	usedBytes := harness.Must(js.AccountInfo(t.Context()))(t).Store
	for remaining := int(limits.MaxStore) - int(usedBytes); remaining > 0; remaining -= 64 << 10 {
		_, _ = js.Publish(t.Context(), "OTHER", make([]byte, min(remaining, 64<<10)-100)) // the last may be rejected
	}
	harness.WaitUntil(t, "/readyz to name JetStream's limit", func() bool {
		return strings.Contains(server.Do(http.MethodGet, "/readyz", nil).Body, "has reached its storage limit")
	})
	server.DoOK(http.MethodPost, "/v1/batches/"+id+"/cancel?force=true", nil)
	server.DoOK(http.MethodDelete, "/v1/batches/"+id, nil)

	harness.RequireNoError(t, other.Purge(t.Context()))
	harness.WaitUntil(t, "input to be accepted", func() bool {
		return tryCreate(server.Client, harness.Inline(harness.Model, "b")).Status == http.StatusOK
	})
}
