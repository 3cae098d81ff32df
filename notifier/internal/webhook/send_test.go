package webhook

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/offsetstore"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

type fixture struct {
	*testing.T
	env          *service.Env
	url          string
	requestCount atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, env: servicetest.NewEnv(t, newConfigAllowing("127.0.0.1/32"))}
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { f.requestCount.Add(1) }))
	t.Cleanup(receiver.Close)
	f.url = receiver.URL
	return f
}

func (f *fixture) startSender() {
	servicetest.Start(f, f.env, func(ctx context.Context, env *service.Env, ready func()) error {
		ready()
		env.Bus.Elector.Lead(ctx, "sender", func(ctx context.Context) error {
			return RunSender(ctx, env.Bus, env.Config, env.Telemetry, env.Log)
		})
		return nil
	})
}

func (f *fixture) addDelivery(batch string, due time.Time) *delivery {
	d := &delivery{BatchID: batch, Workspace: "w", EventID: "evt", BatchURL: f.url}
	d.beginRound(due)
	servicetest.Must(f, newDeliveryTable(f.env.Bus).Create(f.Context(), d.key(), d))
	return d
}

func (f *fixture) waitUntilDelivered(d *delivery) {
	servicetest.WaitUntil(f, "it is delivered", func() bool {
		stored, err := newDeliveryTable(f.env.Bus).Get(f.Context(), d.key())
		return err == nil && stored.Status == api.DeliveryDelivered
	})
}

// failingBucket fails the next remainingFailures updates.
type failingBucket struct {
	jetstream.KeyValue
	remainingFailures *atomic.Int64
}

func (f failingBucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	if f.remainingFailures.Add(-1) >= 0 {
		return 0, errors.New("no space")
	}
	return f.KeyValue.Update(ctx, key, value, revision)
}

func TestStoreFailureDoesNotRepeatRequest(t *testing.T) {
	f := newFixture(t)
	remainingFailures := &atomic.Int64{}
	remainingFailures.Store(1)
	f.env.Bus.Recent = failingBucket{KeyValue: f.env.Bus.Recent, remainingFailures: remainingFailures}
	f.startSender()
	f.waitUntilDelivered(f.addDelivery("b", time.Now()))
	if f.requestCount.Load() != 1 {
		t.Errorf("%d requests", f.requestCount.Load())
	}
}

func TestCursorStopsBeforeOldestPendingDelivery(t *testing.T) {
	f := newFixture(t)
	previous := f.addDelivery("before", time.Now())
	waiting := f.addDelivery("waiting", time.Now().Add(time.Hour))
	f.startSender()
	f.waitUntilDelivered(previous)
	entry, err := f.env.Bus.Recent.Get(t.Context(), tableName+"."+waiting.key())
	servicetest.Must(t, err)
	var committed uint64
	servicetest.WaitUntil(t, "the offset is committed", func() bool {
		cursor, err := offsetstore.Open(t.Context(), f.env.Bus, "sender")
		servicetest.Must(t, err)
		committed = cursor.Initial.Sequence
		return committed > 0
	})
	if committed != entry.Revision()-1 {
		t.Errorf("the offset is at %d, and the pending delivery at %d", committed, entry.Revision())
	}
}
