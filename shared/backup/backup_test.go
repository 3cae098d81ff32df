package backup

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/natsutil/natstest"
)

const (
	writerCount = 3
	// minVersion is the version that every writer completes while the backup is blocked.
	minVersion = 15
)

// newSource returns a server with two streams for blobs and a bucket of records.
func newSource(t *testing.T) *natsutil.Client {
	t.Helper()
	client := natstest.NewClient(t)
	for _, cfg := range []jetstream.StreamConfig{
		{Name: "BARGE_A", Subjects: []string{"a.>"}},
		{Name: "BARGE_M", Subjects: []string{"record.>"}, MaxMsgsPerSubject: 1},
		{Name: "BARGE_Z", Subjects: []string{"z.>"}},
	} {
		_, err := client.JS.CreateStream(t.Context(), cfg)
		natstest.Must(t, err)
	}
	return client
}

func writeBackup(t *testing.T, source *natsutil.Client) []byte {
	t.Helper()
	var file bytes.Buffer
	_, err := Write(t.Context(), source.Conn, &file, "")
	natstest.Must(t, err)
	return file.Bytes()
}

func openBackup(t *testing.T, file []byte) *Archive {
	t.Helper()
	archive, err := Open(bytes.NewReader(file), int64(len(file)))
	natstest.Must(t, err)
	return archive
}

func restoreBackup(t *testing.T, file []byte) *natsutil.Client {
	t.Helper()
	destination := natstest.NewClient(t)
	natstest.Must(t, openBackup(t, file).Restore(t.Context(), destination.Conn, 1))
	return destination
}

// describeStream returns the last sequence and the messages of a stream.
func describeStream(t *testing.T, client *natsutil.Client, name string) (uint64, []*jetstream.RawStreamMsg) {
	t.Helper()
	stream, err := client.JS.Stream(t.Context(), name)
	natstest.Must(t, err)
	var messages []*jetstream.RawStreamMsg
	for sequence := uint64(1); ; {
		msg, err := stream.GetMsg(t.Context(), sequence, jetstream.WithGetMsgSubject(allSubjects))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return stream.CachedInfo().State.LastSeq, messages
		}
		natstest.Must(t, err)
		for _, header := range []string{"Nats-Stream", "Nats-Subject", "Nats-Sequence", "Nats-Time-Stamp"} {
			msg.Header.Del(header) // of a direct get
		}
		messages = append(messages, msg)
		sequence = msg.Sequence + 1
	}
}

// writeVersions repeats these steps: it stores the blob a.WRITER.VERSION, names VERSION in its record, stores
// z.WRITER.VERSION, and purges the blob of the previous version.
func writeVersions(ctx context.Context, client *natsutil.Client, writer int, completedVersion *atomic.Int64) error {
	random := rand.New(rand.NewPCG(1, uint64(writer)))
	blobs, err := client.JS.Stream(ctx, "BARGE_A")
	for version := int64(1); err == nil; version++ {
		name := fmt.Sprint(writer, ".", version)
		_, blobErr := client.JS.Publish(ctx, "a."+name, make([]byte, random.IntN(2000)))
		_, recordErr := client.JS.Publish(ctx, fmt.Sprint("record.", writer), fmt.Append(nil, version))
		_, eventErr := client.JS.Publish(ctx, "z."+name, nil)
		purgeErr := blobs.Purge(ctx, jetstream.WithPurgeSubject(fmt.Sprint("a.", writer, ".", version-1)))
		if err = errors.Join(blobErr, recordErr, eventErr, purgeErr); err == nil {
			completedVersion.Store(version)
		}
		time.Sleep(time.Duration(random.IntN(1000)) * time.Microsecond)
	}
	return err
}

// slowWriter delays the first write until isReady returns true.
type slowWriter struct {
	bytes.Buffer
	isReady func() bool
}

func (w *slowWriter) Write(data []byte) (int, error) {
	for !w.isReady() {
		time.Sleep(time.Millisecond)
	}
	return w.Buffer.Write(data)
}

func TestBackupIsOneInstantOfConcurrentWrites(t *testing.T) {
	t.Parallel()
	source := newSource(t)
	// This stream fills a chunk, so its copier blocks in slowWriter while the others copy many versions.
	_, err := source.JS.CreateStream(t.Context(), jetstream.StreamConfig{Name: "BARGE_LARGE"})
	natstest.Must(t, err)
	incompressible := make([]byte, 1_000_000)
	random := rand.NewChaCha8([32]byte{})
	for range chunkSize/len(incompressible) + 3 {
		_, _ = random.Read(incompressible)
		_, err := source.JS.Publish(t.Context(), "BARGE_LARGE", incompressible)
		natstest.Must(t, err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	var completedVersions [writerCount]atomic.Int64
	for writer := range writerCount {
		writers.Go(func() {
			err := writeVersions(ctx, source, writer, &completedVersions[writer])
			if ctx.Err() == nil {
				t.Error(err)
			}
		})
	}
	file := &slowWriter{isReady: func() bool {
		hasAdvanced := true
		for writer := range writerCount {
			hasAdvanced = hasAdvanced && completedVersions[writer].Load() >= minVersion
		}
		return hasAdvanced || t.Failed()
	}}
	_, err = Write(t.Context(), source.Conn, file, "")
	natstest.Must(t, err)
	stop()
	restored := restoreBackup(t, file.Bytes())
	for writer := range writerCount {
		checkVersions(t, restored, writer)
	}
	checkNoReplacedRevisions(t, file.Bytes())
}

// checkNoReplacedRevisions reads the snapshot itself, since NATS hides such revisions but keeps them on disk.
func checkNoReplacedRevisions(t *testing.T, file []byte) {
	t.Helper()
	archive := openBackup(t, file)
	index := slices.IndexFunc(archive.Streams, func(s Stream) bool { return s.Config.Name == "BARGE_M" })
	var snapshot strings.Builder
	natstest.Must(t, archive.writeSnapshot(&snapshot, archive.Streams[index]))
	if count := strings.Count(snapshot.String(), "record.0"); count != 1 {
		t.Errorf("the snapshot has %d revisions of a record, expected 1", count)
	}
}

// checkVersions requires a state that writeVersions passed through, once it had completed minVersion.
func checkVersions(t *testing.T, restored *natsutil.Client, writer int) {
	t.Helper()
	listVersions := func(streamName, prefix string) (versions []int64) {
		_, messages := describeStream(t, restored, streamName)
		for _, msg := range messages {
			if suffix, isMatch := strings.CutPrefix(msg.Subject, fmt.Sprint(prefix, writer)); isMatch {
				version, _ := strconv.ParseInt(strings.TrimPrefix(suffix, ".")+string(bytes.Trim(msg.Data, "\x00")), 10, 64)
				versions = append(versions, version)
			}
		}
		return versions
	}
	records := listVersions("BARGE_M", "record.")
	blobs := listVersions("BARGE_A", "a.")
	eventCount := int64(len(listVersions("BARGE_Z", "z.")))
	if len(records) != 1 || len(blobs) == 0 {
		t.Fatalf("writer %d has the records %d and the blobs %d", writer, records, blobs)
	}
	version := records[0]
	lastBlob := blobs[len(blobs)-1]
	isBetweenSteps := lastBlob == version && eventCount >= version-1 && eventCount <= version ||
		lastBlob == version+1 && eventCount == version
	hasOldBlobs := blobs[0] < minVersion/2 // the advisories of the latest purges may arrive after the cut
	if !isBetweenSteps || version < minVersion || blobs[0] > version || hasOldBlobs {
		t.Errorf("writer %d has version %d (at least %d expected), %d events and the blobs %d",
			writer, version, minVersion, eventCount, blobs)
	}
}

// newSparseSource returns a server whose streams have removed messages at their start, middle and end.
func newSparseSource(t *testing.T) (_ *natsutil.Client, streamNames []string) {
	t.Helper()
	source := natstest.NewClient(t)
	for name, cfg := range map[string]jetstream.StreamConfig{
		"BARGE_SPARSE": {FirstSeq: 1 << 30}, "BARGE_QUEUE": {Retention: jetstream.WorkQueuePolicy},
		"BARGE_PURGED": {}, "BARGE_UNUSED": {},
	} {
		cfg.Name = name
		cfg.Subjects = []string{name + ".*"}
		stream, err := source.JS.CreateStream(t.Context(), cfg)
		natstest.Must(t, err)
		streamNames = append(streamNames, name)
		for i := 0; i < 7 && name != "BARGE_UNUSED"; i++ {
			msg := &nats.Msg{Subject: fmt.Sprint(name, ".", i%2), Data: bytes.Repeat([]byte{'x'}, i/2)}
			if i != 3 {
				msg.Header = nats.Header{"lower-case": {"a", "b"}, "Index": {strconv.Itoa(i)}}
			}
			_, err := source.JS.PublishMsg(t.Context(), msg)
			natstest.Must(t, err)
		}
		natstest.Must(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject(name+".0")))
		if name == "BARGE_PURGED" {
			natstest.Must(t, stream.Purge(t.Context()))
		}
	}
	return source, streamNames
}

// convertToSnapshots returns file in the layout of the first release, in which a stream is one entry.
func convertToSnapshots(t *testing.T, file []byte, writeSnapshot func(io.Writer, *Archive, Stream)) []byte {
	t.Helper()
	archive := openBackup(t, file)
	var converted bytes.Buffer
	writer := newArchiveWriter(&converted)
	for _, stream := range archive.Streams {
		var snapshot bytes.Buffer
		writeSnapshot(&snapshot, archive, stream)
		natstest.Must(t, writer.writeEntry(stream.Config.Name, zip.Store, snapshot.Bytes()))
	}
	natstest.Must(t, writer.close(&archive.Contents))
	return converted.Bytes()
}

func TestRestoreKeepsSequencesTimesAndHeaders(t *testing.T) {
	t.Parallel()
	source, streamNames := newSparseSource(t)
	file := writeBackup(t, source)
	writeServerSnapshot := func(destination io.Writer, _ *Archive, stream Stream) {
		chunks, err := source.Conn.SubscribeSync(nats.NewInbox())
		natstest.Must(t, err)
		request := fmt.Appendf(nil, `{"deliver_subject":%q,"no_consumers":true}`, chunks.Subject)
		_, err = requestAPI(t.Context(), source.Conn, "$JS.API.STREAM.SNAPSHOT."+stream.Config.Name, request)
		natstest.Must(t, err)
		for size := 1; size > 0; {
			msg, err := chunks.NextMsgWithContext(t.Context())
			natstest.Must(t, err)
			size, _ = destination.Write(msg.Data)
			_ = msg.Respond(nil) // flow control
		}
	}
	writeTarSnapshot := func(destination io.Writer, archive *Archive, stream Stream) {
		compressor := s2.NewWriter(destination)
		natstest.Must(t, errors.Join(archive.writeSnapshot(compressor, stream), compressor.Close()))
	}
	for layout, file := range map[string][]byte{
		"chunks":                 file,
		"snapshots of NATS 2.15": convertToSnapshots(t, file, writeServerSnapshot),
		"earlier snapshots":      convertToSnapshots(t, file, writeTarSnapshot),
	} {
		restored := restoreBackup(t, file)
		for _, name := range streamNames {
			formatStream := func(client *natsutil.Client) string {
				lastSequence, messages := describeStream(t, client, name)
				text := fmt.Sprintln(lastSequence)
				for _, msg := range messages {
					text += fmt.Sprintln(msg.Sequence, msg.Time.UnixNano(), msg.Subject, msg.Header, string(msg.Data))
				}
				return text
			}
			got := formatStream(restored)
			expected := formatStream(source)
			if got != expected {
				t.Errorf("from %s, %s is\n%sexpected\n%s", layout, name, got, expected)
			}
		}
	}
}
