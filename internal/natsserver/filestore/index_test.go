package filestore

import (
	"bytes"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/internal/natsserver"
)

var indexSeeds = flag.Uint64("index-seeds", 2, "how many seeds of the bucket index's test to run")

// bucketModel holds the sequence of the message that each subject must have.
type bucketModel struct {
	sequences    map[string]uint64
	lastSequence uint64
}

// runBucket fails the test if the server does not accept an index that is there.
func runBucket(t *testing.T, directory string, use func(jetstream.JetStream, jetstream.Stream)) {
	var log bytes.Buffer
	handler := slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})
	server, err := natsserver.Start(natsserver.Options{Dir: directory, Log: slog.New(handler)})
	requireNoError(t, err)
	conn, err := server.Connect()
	requireNoError(t, err)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	requireNoError(t, err)
	// MaxBytes makes the blocks small.
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "TEST", Subjects: []string{"key.*"}, MaxMsgsPerSubject: 1, MaxBytes: 120_000, AllowMsgTTL: true,
	})
	requireNoError(t, err)
	use(js, stream)
	conn.Close()
	server.Stop()
	for line := range strings.Lines(log.String()) {
		if strings.Contains(line, "Filestore") && !strings.Contains(line, "TTL state is outdated") {
			t.Errorf("NATS logged %s", line)
		}
	}
}

func (m *bucketModel) writeRandomly(t *testing.T, random *rand.Rand, js jetstream.JetStream, stream jetstream.Stream) {
	for range 40 {
		subject := fmt.Sprint("key.", random.IntN(12))
		if random.IntN(4) == 0 && len(m.sequences) > 1 {
			requireNoError(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject(subject)))
			delete(m.sequences, subject)
			continue
		}
		ack, err := js.Publish(t.Context(), subject, make([]byte, random.IntN(8000)))
		requireNoError(t, err)
		if ack.Sequence != m.lastSequence+1 {
			t.Fatalf("the sequence after %d is %d", m.lastSequence, ack.Sequence)
		}
		m.sequences[subject] = ack.Sequence
		m.lastSequence = ack.Sequence
	}
}

func readSequences(t *testing.T, stream jetstream.Stream) map[string]uint64 {
	sequences := map[string]uint64{}
	state := stream.CachedInfo().State
	for sequence := state.FirstSeq; sequence <= state.LastSeq; sequence++ {
		if msg, err := stream.GetMsg(t.Context(), sequence); err == nil {
			last, err := stream.GetLastMsgForSubject(t.Context(), msg.Subject)
			requireNoError(t, err)
			sequences[msg.Subject] = last.Sequence
		}
	}
	if state.Msgs != uint64(len(sequences)) || state.NumSubjects != state.Msgs {
		t.Errorf("NATS counts %d messages on %d subjects, and has %d", state.Msgs, state.NumSubjects, len(sequences))
	}
	return sequences
}

func replaceIndex(t *testing.T, directory string) {
	files, err := OpenStream(natsserver.StreamsDirectory(directory), "TEST")
	requireNoError(t, err)
	for _, path := range append(files.UnverifiablePaths(), files.IndexPath()) {
		requireNoError(t, os.RemoveAll(path))
	}
	requireNoError(t, files.WriteBucketIndex())
}

// A key can come back with an old revision, if NATS has removed the whole block of its last one.
func TestNATSAcceptsTheBucketIndexAndHasEveryKey(t *testing.T) {
	for seed := range *indexSeeds {
		random := rand.New(rand.NewPCG(seed, 0))
		directory := t.TempDir()
		model := &bucketModel{sequences: map[string]uint64{}}
		for range 4 {
			runBucket(t, directory, func(js jetstream.JetStream, stream jetstream.Stream) {
				stored := readSequences(t, stream)
				expected := maps.Clone(stored)
				maps.Copy(expected, model.sequences)
				if !maps.Equal(stored, expected) {
					t.Fatalf("seed %d: the bucket has %v, expected %v", seed, stored, model.sequences)
				}
				model.sequences = stored
				model.writeRandomly(t, random, js, stream)
			})
			replaceIndex(t, directory)
		}
	}
}

func TestBucketIndexKeepsRemovalsAndTTLs(t *testing.T) {
	directory := t.TempDir()
	runBucket(t, directory, func(js jetstream.JetStream, stream jetstream.Stream) {
		for _, subject := range []string{"key.kept", "key.removed", "key.removed"} {
			_, err := js.Publish(t.Context(), subject, nil)
			requireNoError(t, err)
		}
		requireNoError(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject("key.removed")))
		_, err := js.Publish(t.Context(), "key.expiring", nil, jetstream.WithMsgTTL(time.Second))
		requireNoError(t, err)
	})
	replaceIndex(t, directory)
	runBucket(t, directory, func(_ jetstream.JetStream, stream jetstream.Stream) {
		for deadline := time.Now().Add(time.Minute); stream.CachedInfo().State.Msgs != 1; time.Sleep(20 * time.Millisecond) {
			info, err := stream.Info(t.Context())
			if err != nil || time.Now().After(deadline) {
				t.Fatalf("the bucket has the state %+v and the error %v, expected only key.kept", info, err)
			}
		}
	})
}
