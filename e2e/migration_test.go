package e2e_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/e2e/harness"
)

var (
	migrationSeeds     = flag.Uint64("migration-seeds", 1, "how many seeds of kills during a migration to run")
	firstMigrationSeed = flag.Uint64("first-migration-seed", 1, "the first of them")
)

const (
	firstFormatArchive = "testdata/format-1.zip"
	largeFileID        = "file-01mbwkc62cfjw3y4mvtzzqhvhn"
)

// addLargeFile stores an incompressible file in format 1, and returns its content.
func addLargeFile(t *testing.T, directory string, segmentCount int) string {
	const segmentBytes, blobID = 1_000_000, "blob_01mbwkc62cfjw3y4mvtywerx0a"
	content := make([]byte, segmentCount*segmentBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	editStore(t, directory, func(js jetstream.JetStream) {
		objects := harness.Must(js.ObjectStore(t.Context(), "BARGE_OBJECTS"))(t)
		harness.Must(js.Publish(t.Context(), "$O.BARGE_OBJECTS.C.interrupted", []byte("a chunk without metadata")))(t)
		for index := range segmentCount {
			uncompressedBlock := append([]byte{0, 0}, content[index*segmentBytes:][:segmentBytes]...)
			metadata := jetstream.ObjectMeta{
				Name: fmt.Sprint(blobID, "/", index), Opts: &jetstream.ObjectMetaOptions{ChunkSize: 1 << 20},
			}
			harness.Must(objects.Put(t.Context(), metadata, bytes.NewReader(uncompressedBlock)))(t)
		}
		record := fmt.Sprintf(`{"id":%q,"workspace":"default","name":"large","purpose":"user_data",`+
			`"content":{"id":%q,"bytes":%d},"created_at":%q}`,
			largeFileID, blobID, len(content), time.Now().Format(time.RFC3339))
		harness.Must(js.Publish(t.Context(), "$KV.BARGE_RECORDS.file."+largeFileID, []byte(record)))(t)
	})
	return string(content)
}

func TestMigrationSurvivesKills(t *testing.T) {
	t.Parallel()
	for seed := *firstMigrationSeed; seed < *firstMigrationSeed+*migrationSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			directory := extractArchive(t, firstFormatArchive)
			content := addLargeFile(t, directory, 12)
			data := newStoredData(t)
			for _, step := range []string{"mark the data", "prefix the subjects", "move the", "moving", "delete the"} {
				process := harness.Start(t, harness.ServeCommand(t, data.getOptions(directory, "--services", "gateway")))
				for !process.Exited() && process.Origin() == "" && !strings.Contains(process.Stderr(), step) {
					time.Sleep(100 * time.Microsecond) // a step can be shorter than WaitUntil's interval
				}
				time.Sleep(time.Duration(random.Int64N(int64(100*time.Microsecond) << random.IntN(10))))
				harness.AssertEqual(t, "the server has exited by itself", process.Exited(), false)
				process.Kill()
				assertUndamaged(t, directory)
			}
			server := harness.Serve(t, data.getOptions(directory))
			data.check(server.Client)
			harness.AssertEqual(t, "calls for the rows without a stored result", data.upstream.Stats().Calls, 6+2)
			harness.AssertEqual(t, "the large file is intact", server.Content(largeFileID) == content, true)
		})
	}
}

func TestOneOfSeveralProcessesMigratesOnceNoOtherUsesTheData(t *testing.T) {
	t.Parallel()
	url := serveStore(t, extractArchive(t, firstFormatArchive)).ClientURL()
	js := harness.JetStream(t, url)
	// Every process of the earlier release follows the records in this way.
	legacy := harness.Must(js.Conn().JetStream(nats.MaxWait(harness.WaitTimeout)))(t)
	catalog := harness.Must(legacy.SubscribeSync("$KV.BARGE_RECORDS.>", nats.OrderedConsumer()))(t)
	eventCount := harness.Must(js.Stream(t.Context(), "BARGE_EVENTS"))(t).CachedInfo().State.Msgs
	data := newStoredData(t)
	var processes []*harness.Process
	for _, services := range []string{"gateway,ingest", "executor,notifier,scheduler"} {
		options := data.getOptions(t.TempDir(), "--nats", url, "--services", services)
		processes = append(processes, harness.Start(t, harness.ServeCommand(t, options)))
	}
	getLogs := func() string { return processes[0].Stderr() + processes[1].Stderr() }
	harness.WaitUntil(t, "the warning", func() bool { return strings.Contains(getLogs(), "stop every process") })
	records := harness.Must(js.Stream(t.Context(), "KV_BARGE_RECORDS"))(t).CachedInfo()
	harness.AssertEqual(t, "the format meanwhile", records.Config.Metadata["barge.format"], "1")

	harness.RequireNoError(t, catalog.Unsubscribe())
	processes[1].AwaitProbe("/readyz")
	client := processes[0].AwaitProbe("/readyz")
	harness.AssertEqual(t, "migrations", strings.Count(getLogs(), "migrated the data"), 1)
	data.check(client)
	assertSubjectsHavePrefix(t, js)

	// The running batch ends, and the submit and the template's run have two events each.
	harness.WaitUntil(t, "each event once", func() bool {
		return harness.Must(js.Stream(t.Context(), "BARGE_EVENTS"))(t).CachedInfo().State.Msgs == eventCount+5
	})
	client.DoOK(http.MethodDelete, "/v1/batches/"+listIDs(client, "/v1/batches")[5], nil)
	harness.WaitUntil(t, "the redacted copy of an event of format 1", func() bool {
		state := harness.Must(js.Stream(t.Context(), "BARGE_EVENTS"))(t).CachedInfo().State
		return state.LastSeq == eventCount+6 && state.Msgs == eventCount+5
	})
}

func TestRepairOfTheFirstFormatKeepsItsSegments(t *testing.T) {
	t.Parallel()
	directory := extractArchive(t, firstFormatArchive)
	for _, stream := range []string{"OBJ_BARGE_OBJECTS", "KV_BARGE_RECORDS"} {
		harness.RequireNoError(t, os.Remove(filepath.Join(directory, "jetstream/BARGE/streams", stream, "meta.inf")))
	}
	data := newStoredData(t)
	rejected := harness.Run(t, harness.ServeCommand(t, data.getOptions(directory)))
	harness.AssertContains(t, "the error", rejected.Stderr(), "OBJ_BARGE_OBJECTS")
	repair := harness.Run(t, harness.Command{Args: []string{"check", "--repair", "--data", directory}})
	harness.AssertEqual(t, "exit status", repair.Wait(), 0)
	data.check(harness.Serve(t, data.getOptions(directory)).Client)
}
