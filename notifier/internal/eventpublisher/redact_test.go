package eventpublisher

import (
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/events"
)

func (f *fixture) createWithDeadLetter(endedAt time.Time) string {
	id := f.createBatch(endedAt, nil)
	f.updateBatch(id, func(r *batch.Record) error {
		summary := []batch.ErrorCount{{Code: "invalid", Message: "quoted prompt", Count: 1}}
		r.End(batch.Totals{Succeeded: 2, DeadLetters: 1, Errors: summary}, "", "", endedAt)
		return nil
	})
	return id
}

func TestDeleteWhilePublisherIsDownRedactsEvent(t *testing.T) {
	f := newFixture(t)
	stop := f.startPublisher()
	id := f.createWithDeadLetter(time.Now())
	expectedTypes := f.waitForEvents()[id]
	if message := f.findEvent(id, events.Completed).Data.ErrorSummary[0].Message; message != "quoted prompt" {
		t.Fatalf("the message before the delete is %q", message)
	}
	stop()
	f.updateBatch(id, (*batch.Record).Delete)
	f.startPublisher()

	if types := f.waitForEvents()[id]; types != expectedTypes {
		t.Errorf("the events are %q, expected %q", types, expectedTypes)
	}
	page, err := f.stream.Read(t.Context(), "w", 0, 1<<30)
	must(t, err)
	for _, body := range page.Events {
		if strings.Contains(string(body), "quoted prompt") {
			t.Errorf("an event still has the message: %s", body)
		}
	}
	event := f.findEvent(id, events.Completed)
	if event.Data.ErrorSummary[0].Code != "invalid" || event.WebhookURL != "https://hooks.test" {
		t.Errorf("the redacted event lost its code or its URL: %+v", event)
	}
}

func TestRedactionDoesNotRepublishExpiredEvents(t *testing.T) {
	f := newFixture(t)
	id := f.createWithDeadLetter(time.Now().Add(-2 * events.TTL))
	f.updateBatch(id, func(r *batch.Record) error {
		batch.RedactMessages(r.Errors)
		return nil
	})
	f.startPublisher()
	if types := f.waitForEvents()[id]; types != "" {
		t.Errorf("the events are %q, expected none", types)
	}
}
