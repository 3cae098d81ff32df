package compaction

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/shared/disk"
)

const streamName = "TEST"

// testServer is an embedded server with one stream, whose blocks hold 32 kB.
type testServer struct {
	t         *testing.T
	directory string
	js        jetstream.JetStream
	stream    jetstream.Stream
	compactor *Compactor
	stop      func()
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t *testing.T, directory string) *testServer {
	t.Helper()
	embedded, err := natsserver.Start(natsserver.Options{Dir: directory, Log: slog.New(slog.DiscardHandler)})
	requireNoError(t, err)
	t.Cleanup(embedded.Stop)
	conn, err := embedded.Connect()
	requireNoError(t, err)
	t.Cleanup(conn.Close)
	s := &testServer{t: t, directory: directory, stop: embedded.Stop}
	s.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	requireNoError(t, err)
	s.stream, err = s.js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{
		Name: streamName, Subjects: []string{"key.*"}, MaxMsgsPerSubject: 1, MaxBytes: 120_000,
	})
	requireNoError(t, err)
	s.compactor, err = NewCompactor(embedded.NATSServer(), func(int64) error { return nil })
	requireNoError(t, err) // after an upgrade of nats-server, see supportedVersion
	return s
}

// startCopy starts a server on the files as a crash would leave them now.
func (s *testServer) startCopy() *testServer {
	directory := s.t.TempDir()
	requireNoError(s.t, os.CopyFS(directory, os.DirFS(s.directory)))
	return startServer(s.t, directory)
}

func (s *testServer) publishMessage(subject string, data []byte) uint64 {
	ack, err := s.js.Publish(s.t.Context(), subject, data)
	requireNoError(s.t, err)
	return ack.Sequence
}

func (s *testServer) purgeSubject(subject string) {
	requireNoError(s.t, s.stream.Purge(s.t.Context(), jetstream.WithPurgeSubject(subject)))
}

func (s *testServer) compactStreams() int {
	blockCount, err := s.compactor.CompactStreams(s.t.Context())
	requireNoError(s.t, err)
	return blockCount
}

func (s *testServer) getPath(name string) string {
	return filepath.Join(s.directory, "jetstream", "BARGE", "streams", streamName, "msgs", name)
}

func (s *testServer) readAllFiles() (content []byte) {
	files := os.DirFS(s.getPath("."))
	names, err := fs.Glob(files, "*")
	requireNoError(s.t, err)
	for _, name := range names {
		data, err := fs.ReadFile(files, name)
		requireNoError(s.t, err)
		content = append(content, data...)
	}
	return content
}

func (s *testServer) checkMessages(expected map[string][]byte, lastSequence uint64) {
	s.t.Helper()
	info, err := s.stream.Info(s.t.Context())
	requireNoError(s.t, err)
	if info.State.Msgs != uint64(len(expected)) || info.State.LastSeq != lastSequence {
		s.t.Fatalf("%d messages with last sequence %d, expected %d with %d",
			info.State.Msgs, info.State.LastSeq, len(expected), lastSequence)
	}
	for subject, data := range expected {
		message, err := s.stream.GetLastMsgForSubject(s.t.Context(), subject)
		requireNoError(s.t, err)
		if !bytes.Equal(message.Data, data) {
			s.t.Fatalf("%s has %.20q, expected %.20q", subject, message.Data, data)
		}
	}
}

func TestCompactionErasesRemovedMessagesAndRetainsLiveOnes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			s := startServer(t, t.TempDir())
			live := map[string][]byte{}
			var markers [][]byte
			var lastSequence uint64
			var subject string
			for round := range 12 {
				for range 1 + random.IntN(25) {
					if subject == "" || random.IntN(4) > 0 { // otherwise it may remove the last message
						subject = fmt.Sprint("key.", random.IntN(24))
					}
					if random.IntN(3) == 0 {
						s.purgeSubject(subject)
						delete(live, subject)
						continue
					}
					marker := fmt.Appendf(nil, "<marker %d>", len(markers))
					markers = append(markers, marker)
					live[subject] = slices.Concat(marker, make([]byte, random.IntN(4000)))
					lastSequence = s.publishMessage(subject, live[subject])
				}
				s.compactStreams()
				content := s.readAllFiles()
				storedCount := 0
				for _, marker := range markers {
					storedCount += bytes.Count(content, marker)
				}
				if storedCount != len(live) {
					t.Fatalf("round %d: the files hold %d messages, expected %d", round, storedCount, len(live))
				}
				if blockCount := s.compactStreams(); blockCount != 0 {
					t.Fatalf("round %d: a repeated pass rewrote %d blocks, expected 0", round, blockCount)
				}
				s.checkMessages(live, lastSequence)
				if round%2 == 1 {
					if round%4 == 1 { // forces recovery from the blocks alone
						requireNoError(t, os.RemoveAll(s.getPath("index.db")))
					}
					crashed := s
					s = crashed.startCopy()
					crashed.stop()
					s.checkMessages(live, lastSequence)
				}
			}
		})
	}
}

func TestLastSequenceSurvivesCompactionOfLastMessage(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	s.publishMessage("key.live", []byte("live"))
	s.publishMessage("key.removed", []byte("secret"))
	s.purgeSubject("key.removed")
	s.compactStreams()
	requireNoError(t, os.Remove(s.getPath("index.db")))
	s.startCopy().checkMessages(map[string][]byte{"key.live": []byte("live")}, 2)
}

func TestCrashBeforeIndexIsRewrittenDoesNotRestoreRemovedMessage(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	for _, subject := range []string{"key.first", "key.removed", "key.last"} {
		s.publishMessage(subject, []byte("x"))
	}
	s.stop() // writes index.db
	s = startServer(t, s.directory)
	s.purgeSubject("key.removed")
	account, err := s.compactor.server.LookupAccount("BARGE")
	requireNoError(t, err)
	fileStore := newStore(getStreamStore(listStreams(account)[0]))
	requireNoError(t, fileStore.rewriteBlock(fileStore.listBlocks()[0]))
	s.startCopy().checkMessages(map[string][]byte{"key.first": []byte("x"), "key.last": []byte("x")}, 3)
}

func TestCompactionWaitsForSpaceAndRemovesTemporaryFiles(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	s.publishMessage("key.a", []byte("secret"))
	s.publishMessage("key.a", []byte("live"))
	requireNoError(t, os.WriteFile(s.getPath("7.new"), []byte("secret"), 0o600))
	s.compactor.checkSpace = func(int64) error { return disk.ErrFull }
	if _, err := s.compactor.CompactStreams(t.Context()); err == nil {
		t.Fatal("CompactStreams returned nil on a full disk, expected an error")
	}
	if count := bytes.Count(s.readAllFiles(), []byte("secret")); count != 1 {
		t.Fatalf("the files hold %d copies, expected only the block's", count)
	}
	s.compactor.checkSpace = func(int64) error { return nil }
	s.compactStreams()
	if bytes.Contains(s.readAllFiles(), []byte("secret")) {
		t.Fatal("the replaced message is still in the files")
	}
}
