package eventpublisher

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

var must = servicetest.Must

type fixture struct {
	*testing.T
	env    *service.Env
	stream *events.Stream
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	env := servicetest.NewEnv(t, config.Default())
	stream, err := events.Open(t.Context(), env.Bus)
	must(t, err)
	return &fixture{T: t, env: env, stream: stream}
}

func (f *fixture) startPublisher() (stop func()) {
	must(f, f.env.Store.Catalog.Sync(f.Context()))
	return servicetest.Start(f, f.env, func(ctx context.Context, env *service.Env, ready func()) error {
		ready()
		err := Run(ctx, env.Bus, env.Store, f.stream)
		if ctx.Err() == nil {
			return err
		}
		return nil
	})
}

func (f *fixture) createBatch(timestamp time.Time, schedule *batch.Schedule) string {
	r := &batch.Record{ID: ids.Batch.New(), Workspace: "w", Schedule: schedule}
	r.Total = 3
	r.WebhookURL = "https://hooks.test"
	r.Metadata = map[string]string{"job": "j"}
	r.Start(timestamp)
	if schedule != nil {
		r.Status = batch.Scheduled
	}
	must(f, f.env.Store.Batches.Create(f.Context(), r.ID, r))
	return r.ID
}

func (f *fixture) updateBatch(id string, step func(*batch.Record) error) {
	_, err := f.env.Store.Batches.Update(f.Context(), id, step)
	must(f, err)
}

func (f *fixture) endBatch(id string, timestamp time.Time) {
	f.updateBatch(id, func(r *batch.Record) error {
		r.End(batch.Totals{Succeeded: 3}, "file-out", "", timestamp)
		return nil
	})
}

// waitForEvents waits until the events of all earlier changes are published, and returns each
// batch's event types.
func (f *fixture) waitForEvents() map[string]string {
	typesByBatch := map[string]string{}
	for range 2 { // the first may share its pass with earlier changes
		last := f.createBatch(time.Now(), nil)
		servicetest.WaitUntil(
			f,
			"a new batch has its first event",
			func() bool { return f.findEvent(last, events.Queued) != nil },
		)
	}
	page, err := f.stream.Read(f.Context(), "w", 0, 1<<30)
	must(f, err)
	for _, body := range page.Events {
		id := gjson.GetBytes(body, "data.id").Str
		typesByBatch[id] = strings.TrimSpace(typesByBatch[id] + " " + gjson.GetBytes(body, "type").Str)
	}
	return typesByBatch
}

func (f *fixture) findEvent(id string, eventType events.Type) *events.Event {
	event, err := f.stream.Find(f.Context(), "w", id, eventType)
	must(f, err)
	return event
}

// expireEvents purges the stream, as its MaxAge would.
func (f *fixture) expireEvents() {
	stream, err := f.env.Bus.JS.Stream(f.Context(), "BARGE_EVENTS")
	must(f, err)
	must(f, stream.Purge(f.Context()))
}

func (f *fixture) assertEvents(expected map[string]string) {
	f.Helper()
	typesByBatch := f.waitForEvents()
	for id, types := range expected {
		if typesByBatch[id] != types {
			f.Errorf("%s: published %q, expected %q", id, typesByBatch[id], types)
		}
	}
}

const queuedAndCompleted = "batch.queued batch.completed"

func TestEachEventIsPublishedOnceAcrossRestarts(t *testing.T) {
	f := newFixture(t)
	random := rand.New(rand.NewPCG(1, 2))
	expected := map[string]string{}
	stop := func() {}
	var running, ended []string
	for range 300 {
		switch step := random.IntN(12); {
		case step < 4:
			id := f.createBatch(time.Now(), nil)
			expected[id] = "batch.queued"
			running = append(running, id)
		case step < 7 && len(running) > 0:
			f.endBatch(running[0], time.Now())
			expected[running[0]] = queuedAndCompleted
			ended = append(ended, running[0])
			running = running[1:]
		case step == 7 && len(ended) > 0:
			f.updateBatch(ended[len(ended)-1], (*batch.Record).Delete)
		case step == 8 && len(running) > 0:
			f.updateBatch(running[0], func(r *batch.Record) error { return r.SetPriority(random.IntN(9)) })
		case step == 9:
			stop()
			if random.IntN(2) == 0 { // as after a crash before the commit
				must(t, f.env.Bus.State.Delete(t.Context(), "bookmark.announcer"))
			}
		case step == 10:
			stop()
			stop = f.startPublisher()
		}
	}
	stop()
	f.startPublisher()
	f.assertEvents(expected)
}

func TestLateQueuedEventHasInitialState(t *testing.T) {
	f := newFixture(t)
	id := f.createBatch(time.Now(), nil)
	f.endBatch(id, time.Now())
	f.startPublisher()
	f.assertEvents(map[string]string{id: queuedAndCompleted})
	data := f.findEvent(id, events.Queued).Data
	if data.Status != batch.InProgress || data.RequestCounts.Completed != 0 || data.OutputFileID != nil {
		t.Errorf("the queued event has %+v, expected the initial state", data)
	}
}

func TestTemplatesPublishNoEvents(t *testing.T) {
	f := newFixture(t)
	expected := map[string]string{}
	cancel := func(r *batch.Record) error { return r.Cancel(time.Now()) }
	for _, afterCreate := range []func(){func() { f.startPublisher() }, func() {}} {
		for steps := range 3 {
			id := f.createBatch(time.Now(), &batch.Schedule{Cron: "* * * * *"})
			for _, step := range []func(*batch.Record) error{cancel, (*batch.Record).Delete}[:steps] {
				f.updateBatch(id, step)
			}
			expected[id] = ""
		}
		afterCreate()
	}
	f.assertEvents(expected)
}

func TestBatchDeletedBeforePublishRetainsWebhookURL(t *testing.T) {
	f := newFixture(t)
	stop := f.startPublisher()
	id := f.createBatch(time.Now(), nil)
	f.waitForEvents()
	stop()
	f.endBatch(id, time.Now())
	f.updateBatch(id, (*batch.Record).Delete)
	f.startPublisher()
	f.assertEvents(map[string]string{id: queuedAndCompleted})
	last := f.findEvent(id, events.Completed)
	if data := last.Data; last.WebhookURL != "https://hooks.test" || !data.Deleted || (*data.Metadata)["job"] != "j" ||
		data.RequestCounts.Completed != 3 {
		t.Errorf("got %+v", last)
	}
}

func TestExpiredEventsAreNotRepublished(t *testing.T) {
	f := newFixture(t)
	longAgo := time.Now().Add(-2 * events.TTL)
	retained := f.createBatch(time.Now(), nil)
	deleted := f.createBatch(longAgo, nil)
	slow := f.createBatch(longAgo, nil)
	f.endBatch(retained, time.Now())
	f.endBatch(deleted, longAgo)
	stop := f.startPublisher()
	f.assertEvents(map[string]string{retained: queuedAndCompleted, deleted: queuedAndCompleted, slow: "batch.queued"})
	stop()

	f.expireEvents()
	f.updateBatch(deleted, (*batch.Record).Delete)
	f.endBatch(slow, time.Now())
	f.startPublisher()
	f.assertEvents(map[string]string{retained: "", deleted: "", slow: "batch.completed"})
}
