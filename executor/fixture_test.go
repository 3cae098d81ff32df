package executor

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

var must, waitUntil = servicetest.Must, servicetest.WaitUntil

// newConfig routes the model "m" to the upstream "main".
func newConfig(urls ...string) *config.Config {
	cfg := config.Default()
	cfg.Upstreams["main"] = config.NewUpstream("main", config.TypeOpenAI, urls...)
	cfg.Upstreams["main"].MaxAttempts = 3
	cfg.Models = []config.Model{{Name: "m", Upstream: "main"}}
	cfg.Execution.ShutdownGrace = 100 * time.Millisecond
	return cfg
}

// fixture is an executor on a real NATS server, with the test as its producer.
type fixture struct {
	*testing.T
	env  *service.Env
	stop func()
}

func newFixture(t *testing.T, cfg *config.Config) *fixture {
	env := servicetest.NewEnv(t, cfg)
	return &fixture{T: t, env: env, stop: servicetest.Start(t, env, Run)}
}

// startSecondExecutor starts another executor on the same server.
func (f *fixture) startSecondExecutor() {
	conn, err := f.env.Bus.Conn.Opts.Connect()
	must(f, err)
	f.Cleanup(conn.Close)
	ctx, cancel := context.WithCancel(context.WithoutCancel(f.Context()))
	f.Cleanup(cancel)
	options := bus.Options{Replicas: f.env.Bus.Replicas, Embedded: f.env.Bus.Embedded, Log: f.env.Bus.Log}
	env, err := service.Open(ctx, conn, f.env.Config, f.TempDir(), options)
	must(f, err)
	servicetest.Start(f, env, Run)
}

func makeChatRows(rowCount int) (lines []string) {
	for row := 1; row <= rowCount; row++ {
		const format = `{"custom_id":"r%d","body":{"model":"m","messages":[{"role":"user","content":"%[1]d"}]}}`
		lines = append(lines, fmt.Sprintf(format, row))
	}
	return lines
}

type testBatch struct {
	*fixture
	id    string
	lines []string
}

func (f *fixture) createBatch(lines []string, changes ...func(*batch.Record)) *testBatch {
	ref, err := f.env.Store.Blobs.Put(f.Context(), ids.Blob.New(), []byte(strings.Join(lines, "\n")), disk.Input)
	must(f, err)
	record := &batch.Record{
		ID:        ids.Batch.New(),
		Workspace: "w",
		Lines:     ref,
		Total:     len(lines),
		Models:    []rows.ModelUse{{Name: "m"}},
	}
	record.Start(time.Now())
	for _, change := range changes {
		change(record)
	}
	must(f, f.env.Store.Batches.Create(f.Context(), record.ID, record))
	return &testBatch{fixture: f, id: record.ID, lines: lines}
}

func (f *fixture) submitBatch(lines []string, changes ...func(*batch.Record)) *testBatch {
	b := f.createBatch(lines, changes...)
	b.publishRows()
	return b
}

// publishRows publishes every row in a message of its own.
func (b *testBatch) publishRows() { b.publishRowsInMessagesOf(1) }

func (b *testBatch) publishRowsInMessagesOf(rowsPerMessage int) {
	var (
		offset  int64
		message []byte
	)
	for i, line := range b.lines {
		message = bus.Row{Number: i + 1, Offset: offset, Size: len(line), Line: []byte(line)}.Append(message)
		offset += int64(len(line)) + 1
		if (i+1)%rowsPerMessage == 0 || i+1 == len(b.lines) {
			queue, _ := b.env.Config.Get().QueueFor(rows.ParseLine([]byte(line)).Model)
			_, err := b.env.Bus.JS.PublishAsync(bus.RowSubject(0, queue, b.id), message)
			must(b, err)
			message = nil
		}
	}
	<-b.env.Bus.JS.PublishAsyncComplete()
}

func (b *testBatch) updateRecord(change func(*batch.Record) error) {
	_, err := b.env.Store.Batches.Update(b.Context(), b.id, change)
	must(b, err)
}

// countQueuedMessages returns how many messages of ROWS are not acked.
func (f *fixture) countQueuedMessages() int {
	info, err := f.env.Bus.StreamInfo(f.Context(), f.env.Bus.RowStream)
	must(f, err)
	return int(info.State.Msgs)
}

type storedResult struct {
	result.Result
	line gjson.Result
}

// waitForResults waits until ROWS is empty, and returns the results by row number.
func (b *testBatch) waitForResults() map[int]storedResult {
	b.Helper()
	waitUntil(b, "every row is acked", func() bool { return b.countQueuedMessages() == 0 })
	results := map[int]storedResult{}
	last, err := b.env.Bus.LastResultSequence(b.Context(), b.id)
	must(b, err)
	if last == 0 {
		return results
	}
	must(b, b.env.Bus.FollowResults(b.Context(), b.id, 0, false, func(seq uint64, msg *nats.Msg) (bool, error) {
		return seq < last, new(result.Group).Each(msg.Data, func(r *result.Result, _ []byte) error {
			if _, isCharge := r.AsCharge(); isCharge {
				return nil
			}
			line, err := r.LoadLine(b.Context(), b.env.Store.Blobs)
			if _, isDuplicate := results[r.Row]; isDuplicate || !gjson.ValidBytes(line) {
				b.Errorf("row %d is stored twice, or is not JSON: %s", r.Row, line)
			}
			results[r.Row] = storedResult{Result: *r, line: gjson.ParseBytes(bytes.Clone(line))}
			return err
		})
	}))
	return results
}

// assertResults checks that every row has a result, and that exactly the rows selected by shouldFail failed.
func (b *testBatch) assertResults(shouldFail func(row int) bool) map[int]storedResult {
	b.Helper()
	results := b.waitForResults()
	for row := 1; row <= len(b.lines); row++ {
		if r, ok := results[row]; !ok || r.Failed != shouldFail(row) {
			b.Fatalf("row %d: stored %t, failed %t: %.600s", row, ok, r.Failed, r.line.Raw)
		}
	}
	return results
}

func noRowFails(int) bool    { return false }
func everyRowFails(int) bool { return true }

func (f *fixture) waitForHeartbeats(description string, condition func(membership.Heartbeat) bool) {
	f.Helper()
	waitUntil(f, description, func() bool {
		membership.HeartbeatRequests.Publish(f.env.Bus.Client, struct{}{})
		for _, heartbeat := range f.env.Membership.LiveExecutors() {
			if !condition(heartbeat) {
				return false
			}
		}
		return len(f.env.Membership.LiveExecutors()) > 0
	})
}

func (b *testBatch) waitForActivity(expected membership.BatchActivity) {
	b.Helper()
	b.waitForHeartbeats(fmt.Sprintf("the activity is %+v", expected), func(heartbeat membership.Heartbeat) bool {
		return heartbeat.Batches[b.id] == expected
	})
}

func resumeBatch(record *batch.Record) error {
	record.Resume(time.Now(), time.Time{})
	return nil
}

func (f *fixture) waitForSuspension(reason batch.WaitReason) (suspension *batch.Suspension) {
	f.Helper()
	f.waitForHeartbeats("the upstream is suspended as "+string(reason), func(heartbeat membership.Heartbeat) bool {
		suspension = heartbeat.Upstreams["main"].Suspension
		return suspension != nil && suspension.Reason == reason
	})
	return suspension
}

func assertFields(t testing.TB, line gjson.Result, expected map[string]string) {
	t.Helper()
	for path, value := range expected {
		if actual := line.Get(path).String(); actual != value {
			t.Errorf("%s is %q, expected %q in %.600s", path, actual, value, line.Raw)
		}
	}
}
