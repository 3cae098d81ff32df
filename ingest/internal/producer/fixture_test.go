package producer_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/ingest/internal/producer"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

// fixture is a producer on an embedded NATS server and a virtual clock. The test
// acts as ingest, as an executor and as the notifier.
type fixture struct {
	t        *testing.T
	env      *service.Env
	config   *config.Config           // may be modified before startProducer
	messages map[string]jetstream.Msg // the latest message of each fetched row, by row name
}

// runWithFixture routes the models "m" and "n" to the upstreams "main" and "other".
func runWithFixture(t *testing.T, test func(f *fixture)) {
	t.Helper()
	servicetest.RunWithVirtualClock(t, func(t *testing.T) {
		cfg := config.Default()
		cfg.Execution.AckWait = time.Hour
		for _, name := range []string{"main", "other"} {
			cfg.Upstreams[name] = config.NewUpstream(name, config.TypeOpenAI, "http://upstream.invalid/v1")
		}
		cfg.Models = []config.Model{{Name: "m", Upstream: "main", Price: &config.Price{}}, {Name: "n", Upstream: "other"}}
		test(&fixture{t: t, env: servicetest.NewEnv(t, cfg), config: cfg, messages: map[string]jetstream.Msg{}})
	})
}

// waitUntilIdle returns when every goroutine is blocked, after advancing the
// clock past the NATS server's internal delays.
func waitUntilIdle() {
	time.Sleep(50 * time.Millisecond)
	synctest.Wait()
}

func (f *fixture) startProducer() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		err := producer.Run(ctx, f.env)
		if ctx.Err() == nil {
			f.t.Errorf("the producer stopped with the error %v", err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	f.t.Cleanup(stop)
	waitUntilIdle()
	return stop
}

// createBatch stores a batch that has one row for each letter of models. The name of row n is id followed by n.
func (f *fixture) createBatch(id, models string, changes ...func(*batch.Record)) {
	record := &batch.Record{ID: id, Workspace: "w", Total: len(models)}
	for _, model := range []string{"m", "n"} {
		if rowCount := strings.Count(models, model); rowCount > 0 {
			record.Models = append(record.Models, batch.ModelUse{Name: model, Rows: rowCount})
		}
	}
	var input []byte
	for index, model := range models {
		input = fmt.Appendf(input, `{"custom_id":"%d","body":{"model":"%c"}}`+"\n", index, model)
	}
	var err error
	record.Lines, err = f.env.Store.Blobs.Put(f.t.Context(), ids.Blob.New(), input, disk.Input)
	servicetest.Must(f.t, err)
	record.Start(time.Now())
	for _, change := range changes {
		change(record)
	}
	servicetest.Must(f.t, f.env.Store.Batches.Create(f.t.Context(), id, record))
	waitUntilIdle()
}

func (f *fixture) updateRecord(id string, change func(*batch.Record)) {
	_, err := f.env.Store.Batches.Update(f.t.Context(), id, func(record *batch.Record) error {
		change(record)
		return nil
	})
	servicetest.Must(f.t, err)
	waitUntilIdle()
}

func (f *fixture) sendDemand(executor string, messageCount, rowsPerMessage int) {
	demand := bus.Demand{Executor: executor, Upstream: "main", Messages: messageCount, RowsPerMessage: rowsPerMessage}
	bus.Demands.Publish(f.env.Bus.Client, demand)
	waitUntilIdle()
}

// fetchRows takes the undelivered messages of upstream without acknowledging them.
// It returns their row names, with "+" within a message and a space between messages.
func (f *fixture) fetchRows(upstream string) string {
	consumer, err := f.env.Bus.RowConsumer(f.t.Context(), upstream, time.Hour)
	servicetest.Must(f.t, err)
	fetched, err := consumer.FetchNoWait(1000)
	servicetest.Must(f.t, err)
	var messageNames []string
	for message := range fetched.Messages() {
		rows, err := bus.ParseRows(message.Data())
		servicetest.Must(f.t, err)
		_, batchID, _ := strings.CutLast(message.Subject(), ".")
		var rowNames []string
		for _, row := range rows {
			name := fmt.Sprint(batchID, row.Number)
			rowNames = append(rowNames, name)
			f.messages[name] = message
		}
		messageNames = append(messageNames, strings.Join(rowNames, "+"))
	}
	return strings.Join(messageNames, " ")
}

// expectRows compares the result of fetchRows for the upstream "main".
func (f *fixture) expectRows(expected string) {
	f.t.Helper()
	if actual := f.fetchRows("main"); actual != expected {
		f.t.Fatalf("undelivered rows are %q, expected %q", actual, expected)
	}
}

func (f *fixture) ackRows(names ...string) {
	for _, name := range names {
		servicetest.Must(f.t, f.messages[name].DoubleAck(f.t.Context()))
	}
}
