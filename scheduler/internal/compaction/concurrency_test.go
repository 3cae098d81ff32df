package compaction

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

func TestCompactionConcurrentWithWritesAndPurgesLosesNothing(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	done := make(chan struct{})
	var compactions errgroup.Group
	compactions.Go(func() error {
		for {
			select {
			case <-done:
				return nil
			default:
			}
			if _, err := s.compactor.CompactStreams(t.Context()); err != nil {
				return err
			}
		}
	})

	live := map[string][]byte{}
	var lastSequence uint64
	for i := range 120 {
		subject := fmt.Sprint("key.", i%7)
		live[subject] = bytes.Repeat(fmt.Append(nil, i, " "), 500)
		lastSequence = s.publishMessage(subject, live[subject])
		if i%40 == 0 { // as the notifier purges RESULTS
			requireNoError(t, s.stream.Purge(t.Context(), jetstream.WithPurgeSequence(lastSequence)))
			live = map[string][]byte{subject: live[subject]}
		}
		if i%5 == 0 {
			s.purgeSubject(subject)
			delete(live, subject)
		}
		s.checkMessages(live, lastSequence)
	}
	close(done)
	requireNoError(t, compactions.Wait())
	s.startCopy().checkMessages(live, lastSequence)
}

func TestCompactionErasesLastBlockThatPurgeEmptied(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	s.publishMessage("key.a", []byte("secret"))
	lastSequence := s.publishMessage("key.b", []byte("secret"))
	s.purgeSubject("key.b")
	requireNoError(t, s.stream.Purge(t.Context(), jetstream.WithPurgeSequence(lastSequence)))
	if !bytes.Contains(s.readAllFiles(), []byte("secret")) {
		t.Fatal("expected the purge to leave the messages in the block")
	}
	s.compactStreams()
	if bytes.Contains(s.readAllFiles(), []byte("secret")) {
		t.Fatal("the purged messages are still in the files")
	}
	s.startCopy().checkMessages(nil, lastSequence)
}
