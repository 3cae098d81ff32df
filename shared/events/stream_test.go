package events_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service/servicetest"
)

var must = servicetest.Must

func TestPublishIgnoresDuplicates(t *testing.T) {
	env := servicetest.NewEnv(t, config.Default())
	stream, err := events.Open(t.Context(), env.Bus)
	must(t, err)
	id := ids.Batch.New()
	for _, reason := range []string{"first", "second"} {
		event := events.NewRejected("a", id, "key-1", api.BadParam("model", "%s", reason), time.Now())
		event.WebhookURL = "https://u:p@hooks.test/é?a=b+c%20"
		event.Trace = "00-trace"
		must(t, stream.Publish(t.Context(), event))
	}
	must(t, stream.Publish(t.Context(), events.NewQueued(&batch.Record{ID: "next", Workspace: "a"})))

	found, err := stream.Find(t.Context(), "a", id, events.Failed)
	must(t, err)
	if found.Data.Errors.Data[0].Message != "first" || found.Data.IdempotencyKey != "key-1" ||
		found.WebhookURL != "https://u:p@hooks.test/é?a=b+c%20" || found.Trace != "00-trace" {
		t.Errorf("found %+v", found)
	}
	if count := countEvents(t, stream); count != 2 {
		t.Errorf("%d events are stored, expected 2", count)
	}
}

func countEvents(t *testing.T, stream *events.Stream) int {
	page, err := stream.Read(t.Context(), "a", 0, 1<<30)
	must(t, err)
	return len(page.Events)
}

func TestConcurrentProcessesStoreEachEventOnceOnFewSubjects(t *testing.T) {
	const batchCount, processCount = 30, 3
	env := servicetest.NewEnv(t, config.Default())
	var queued []*events.Event
	for range batchCount {
		queued = append(queued, events.NewQueued(&batch.Record{ID: ids.Batch.New(), Workspace: "a"}))
	}
	var stream *events.Stream
	var group errgroup.Group
	for range processCount {
		processStream, err := events.Open(t.Context(), env.Bus)
		must(t, err)
		stream = processStream
		for _, event := range queued {
			group.Go(func() error { return processStream.Publish(t.Context(), event) })
		}
	}
	must(t, group.Wait())
	stored, err := env.Bus.JS.Stream(t.Context(), events.StreamName)
	must(t, err)
	if state := stored.CachedInfo().State; state.Msgs != batchCount || state.NumSubjects > 2 {
		t.Errorf("%d events on %d subjects, expected %d on at most 2", state.Msgs, state.NumSubjects, batchCount)
	}

	// The subject's last sequence, which stream has cached, expires.
	must(t, stored.Purge(t.Context()))
	ended := &batch.Record{ID: queued[0].Data.ID, Workspace: "a", Status: batch.Completed}
	must(t, stream.Publish(t.Context(), events.NewEnded(ended)))
	if count := countEvents(t, stream); count != 1 {
		t.Errorf("%d events are stored after the expiry, expected 1", count)
	}
}

func TestReadPaginatesOneWorkspaceInOrder(t *testing.T) {
	stream, err := events.Open(t.Context(), servicetest.NewEnv(t, config.Default()).Bus)
	must(t, err)
	var expected []string
	for range 10 {
		expected = append(expected, ids.Batch.New())
		for _, workspace := range []string{"a", "ab"} {
			must(
				t,
				stream.Publish(t.Context(), events.NewQueued(&batch.Record{ID: expected[len(expected)-1], Workspace: workspace})),
			)
		}
	}
	for _, maxBytes := range []int{1, 2000, 1 << 20} {
		var actual []string
		for page := (events.Page{HasMore: true}); page.HasMore; {
			page, err = stream.Read(t.Context(), "a", page.Cursor, maxBytes)
			must(t, err)
			size := 0
			for _, body := range page.Events {
				actual = append(actual, gjson.GetBytes(body, "data.id").Str)
				size += len(body)
			}
			if size > maxBytes && len(page.Events) > 1 {
				t.Errorf("a page of %d bytes exceeds maxBytes %d", size, maxBytes)
			}
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("in pages of %d bytes: got %v, expected %v", maxBytes, actual, expected)
		}
	}
}
