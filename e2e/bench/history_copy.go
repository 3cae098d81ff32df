package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/e2e/harness"
)

// idStart matches the first four characters of the ULID in an id, which are the high bits of its time.
var idStart = regexp.MustCompile(`(batch_|file-|blob_)01[0-9a-z]{2}`)

// copyHistory adds copyCount copies, up to 1,024, of the batches in a stopped server's data directory. Each copy has
// its own ids. Running a million batches would take an hour.
func (t *trial) copyHistory(dataDirectory string, copyCount int) {
	options := &server.Options{JetStream: true, StoreDir: dataDirectory, DontListen: true, NoSigs: true}
	t.requireNoError(options.ProcessConfigString(`accounts {BARGE {jetstream: enabled, users: [{user: u, password: p}]}}`))
	natsServer := harness.Must(server.NewServer(options))(t)
	natsServer.Start()
	defer natsServer.WaitForShutdown()
	defer natsServer.Shutdown()
	harness.WaitUntil(t, "NATS", func() bool { return natsServer.ReadyForConnections(time.Second) })
	conn := harness.Must(nats.Connect("", nats.InProcessServer(natsServer), nats.UserInfo("u", "p")))(t)
	defer conn.Close()
	js := harness.Must(jetstream.New(conn))(t)

	ctx := context.Background()
	t.copyMessages(ctx, js, "KV_BARGE_SMALL", copyCount)
	recordSequence := t.copyMessages(ctx, js, "KV_BARGE_RECORDS", copyCount)
	eventSequence := t.copyMessages(ctx, js, "BARGE_EVENTS", copyCount)
	state := harness.Must(js.KeyValue(ctx, "BARGE_STATE"))(t)
	for name, sequence := range map[string]uint64{"announcer": recordSequence, "dispatcher": eventSequence} {
		harness.Must(state.Put(ctx, "bookmark."+name, fmt.Appendf(nil, `{"sequence":%d}`, sequence)))(t)
	}
	t.requireNoError(os.RemoveAll(filepath.Join(dataDirectory, "barge-catalog")))
}

// copyMessages returns the stream's last sequence.
func (t *trial) copyMessages(ctx context.Context, js jetstream.JetStream, streamName string, copyCount int) uint64 {
	const digits = "0123456789abcdefghjkmnpqrstvwxyz"
	stream := harness.Must(js.Stream(ctx, streamName))(t)
	subjectPrefix := ""
	if transform := stream.CachedInfo().Config.SubjectTransform; transform != nil {
		subjectPrefix = strings.TrimSuffix(transform.Source, ">")
	}
	type messageTemplate struct{ subject, data string }
	const placeholder = "\x00id\x00"
	var templates []messageTemplate
	for sequence := range stream.CachedInfo().State.LastSeq {
		message, err := stream.GetMsg(ctx, sequence+1)
		if err != nil { // it was replaced
			continue
		}
		data := string(message.Data)
		if streamName != "KV_BARGE_SMALL" { // which is compressed
			data = idStart.ReplaceAllString(data, "${1}"+placeholder)
		}
		subject := subjectPrefix + idStart.ReplaceAllString(message.Subject, "${1}"+placeholder)
		templates = append(templates, messageTemplate{subject: subject, data: data})
	}
	for i := range copyCount {
		start := string([]byte{'0', '0', digits[i/len(digits)], digits[i%len(digits)]})
		for _, template := range templates {
			subject := strings.ReplaceAll(template.subject, placeholder, start)
			data := []byte(strings.ReplaceAll(template.data, placeholder, start))
			harness.Must(js.PublishAsync(subject, data, jetstream.WithStallWait(time.Minute)))(t)
		}
	}
	<-js.PublishAsyncComplete()
	return harness.Must(stream.Info(ctx))(t).State.LastSeq
}
