package e2e_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func isOwnSubject(subject string) bool {
	return strings.HasPrefix(subject, "_barge.") || strings.HasPrefix(subject, "$KV.BARGE_")
}

func assertSubjectsHavePrefix(t *testing.T, js jetstream.JetStream) {
	streams := js.ListStreams(t.Context())
	for stream := range streams.Info() {
		for _, subject := range stream.Config.Subjects {
			if strings.Contains(stream.Config.Name, "BARGE_") && !isOwnSubject(subject) {
				t.Errorf("%s captures %s", stream.Config.Name, subject)
			}
		}
	}
	harness.RequireNoError(t, streams.Err())
}

func TestSharingAnAccountCapturesNothingOfAnotherService(t *testing.T) {
	t.Parallel()
	url := harness.StartNATS(t).ClientURL()
	js := harness.JetStream(t, url)
	other := jetstream.StreamConfig{Name: "OTHER", Subjects: []string{"events.>"}}
	otherStream := harness.Must(js.CreateStream(t.Context(), other))(t)
	server := harness.Serve(t, harness.Options{Upstream: fake.Start(t, fake.Options{}).URL, Args: []string{"--nats", url}})
	assertSubjectsHavePrefix(t, js)
	for _, subject := range []string{"results.a", "rows.a", "submit.default.a", "ops.batches.get", "executors.presence"} {
		if _, err := js.Conn().Request(subject, nil, harness.WaitTimeout); !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("a request on %s has the error %v, expected no responders", subject, err)
		}
	}

	traffic := harness.Must(js.Conn().SubscribeSync(">"))(t)
	harness.RequireNoError(t, js.Conn().Flush())
	server.RunBatch(harness.Model, "a", "b")
	for isEndAnnounced := false; !isEndAnnounced; {
		msg := harness.Must(traffic.NextMsg(harness.WaitTimeout))(t)
		// A consumer sends to an inbox, although its messages show their stored subjects.
		isForNATS := strings.HasPrefix(msg.Reply, "$JS.ACK.") || strings.HasPrefix(msg.Subject, "$JS.") ||
			strings.HasPrefix(msg.Subject, "_INBOX.")
		if !isForNATS && !isOwnSubject(msg.Subject) {
			t.Errorf("Barge published on %s", msg.Subject)
		}
		isEndAnnounced = strings.HasSuffix(msg.Subject, ".batch.completed")
	}
	harness.AssertEqual(t, "messages in the other stream", harness.Must(otherStream.Info(t.Context()))(t).State.Msgs, 0)
}
