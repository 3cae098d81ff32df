package damage_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

var killCount = flag.Int("kills", 2, "number of kills in TestKillIsNotDamage")

// runWorkload uploads, runs and deletes until the server is gone. Deletes make NATS remove and compact blocks.
func runWorkload(client *harness.Client, size int) {
	lines := harness.Line("row", harness.Chat, harness.ChatBody("echo", generateText(size, size)))
	for {
		file, err := client.TryUpload("rows.jsonl", strings.NewReader(lines))
		if err != nil {
			return
		}
		fileID := file.Get("id").Str
		created, _ := client.Try(http.MethodPost, "/v1/batches", harness.NewBatch{InputFileID: fileID})
		path := "/v1/batches/" + created.Get("id").Str
		for {
			deleted, err := client.Try(http.MethodDelete, path, nil)
			if err != nil || deleted.Status != http.StatusConflict { // 409 until the batch has ended
				break
			}
		}
		_, _ = client.Try(http.MethodDelete, "/v1/files/"+fileID, nil) // the next upload detects the kill
	}
}

func TestKillIsNotDamage(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, harness.Options{})
	random := rand.New(rand.NewPCG(*firstSeed, 0))
	for range *killCount {
		var clients sync.WaitGroup
		for _, size := range []int{100, 200_000, 1_500_000} {
			client := server.Client
			clients.Go(func() { runWorkload(client, size) })
		}
		time.Sleep(time.Duration(random.IntN(2500)) * time.Millisecond) // the random moment of the kill
		server.Kill()
		clients.Wait()
		if report := runCheck(t, server.Options.DataDir); report.IsDamaged {
			t.Fatalf("a kill is reported as damage: %+v", report.Findings)
		}
		server.Restart()
		harness.AssertNotContains(t, "the log", server.Stderr(), `"level":"ERROR"`, "outdated")
	}
}

// The server has not read the file since its start, so NATS loads the block from the disk.
func TestDamageWhileRunningFailsTheReadAndDeletesNothing(t *testing.T) {
	t.Parallel()
	for name, offset := range map[string]int{"payload": 5000, "record size": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := harness.Serve(t, harness.Options{})
			content := harness.Line("row", harness.Chat, harness.ChatBody("echo", generateText(1, 300_000)))
			fileID := server.Upload("rows.jsonl", content)
			server.Stop()
			server.Options.Args = []string{"--services", "gateway,ingest"} // the sweep would load the block
			server.Restart()
			directory := server.Options.DataDir
			path := findBlock(t, directory, segmentsPath, "segments.")
			editFile(t, path, func(data []byte) []byte {
				data[offset] ^= 16
				return data
			})
			damaged := harness.ReadFile(t, path)

			response := server.Do(http.MethodGet, "/v1/files/"+fileID+"/content", nil)
			harness.AssertEqual(t, "status", response.Status, http.StatusInternalServerError)
			harness.AssertContains(t, "the error", response.Body, "damaged", "barge check")
			server.Stop()
			isPreserved := false
			for _, stored := range harness.ReadTree(t, directory) {
				isPreserved = isPreserved || stored == damaged
			}
			harness.AssertEqual(t, "the damaged block is preserved", isPreserved, true)
			assertStartFails(t, fake.Start(t, fake.Options{}), directory)
			isLost := runRepair(t, directory).hasLoss(fileID)
			harness.AssertEqual(t, "the repair names the file as lost", isLost, name == "payload")
			server.Restart()
			if !isLost {
				harness.AssertEqual(t, "the content is intact", server.Content(fileID) == content, true)
			}
		})
	}
}

func TestMissingInnerBlockOfRecords(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{})
	f := &fixture{directory: filepath.Join(t.TempDir(), "data")}
	server := startServer(t, upstream, f.directory)
	template := harness.Inline("echo", "row")
	template.Cron = "0 0 1 1 *"
	template.Metadata = map[string]string{}
	for index := range 16 {
		template.Metadata[fmt.Sprint(index)] = strings.Repeat("<\x01", 256) // long once escaped
	}
	blockPath := filepath.Join(recordsPath, "msgs", "1.blk")
	hasSecondBlock := func() bool {
		info, err := os.Stat(filepath.Join(f.directory, recordsPath, "msgs", "2.blk"))
		return err == nil && info.Size() > 0
	}
	for !hasSecondBlock() {
		server.Create(template)
	}
	harness.WaitUntil(t, "the manifest to list the second block", func() bool {
		return strings.Contains(harness.ReadFile(t, filepath.Join(f.directory, "barge-integrity", "manifest")), `,"2":`)
	})
	server.Kill()
	killed := f.copyDirectory(t)
	harness.RequireNoError(t, os.Remove(filepath.Join(killed, blockPath)))
	assertStartFails(t, upstream, killed, "records of batches and files are missing")

	server.Restart()
	harness.RequireNoError(t, os.Remove(filepath.Join(f.directory, blockPath)))
	server.Stop()
	assertStartFails(t, upstream, f.directory, "records of batches and files are missing")
}

func TestRunRejectsDamagedStateAndResumesAfterRepair(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{Script: harness.ReplyAfterCalls(6, harness.HangingReply)})
	rowIDs := harness.IDs("row", 10)
	stateRoot := t.TempDir()
	outputPath := filepath.Join(t.TempDir(), "out.jsonl")
	command := harness.Command{Args: []string{
		"run", harness.WriteFile(t, "rows.jsonl", harness.Lines(harness.Model, rowIDs...)), "--upstream", upstream.URL,
		"--max-concurrency", "1", "--data", stateRoot, "-o", outputPath,
	}}
	first := harness.Start(t, command)
	harness.WaitUntil(t, "the seventh call", func() bool { return upstream.Stats().Calls == 7 })
	directory := harness.Must(filepath.Glob(filepath.Join(stateRoot, "run-*", "live", "all")))(t)[0]
	harness.WaitUntil(t, "six counted results", func() bool {
		return strings.Contains(
			harness.ReadFile(t, filepath.Join(directory, recordsPath, "msgs", "1.blk")),
			`"succeeded":6`,
		)
	})
	first.Kill()
	upstream.SetScript(nil)
	removeRecordBlocks(t, directory)

	rejected := harness.Run(t, command)
	harness.AssertEqual(t, "exit status", rejected.Wait(), 1)
	harness.AssertContains(t, "the error", rejected.Stderr(), "is damaged", "barge check --repair --data '"+directory+"'")
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 7)
	runRepair(t, directory)
	// Any start ends the repaired batch, possibly before `barge run` reads it. This forces that order.
	server := harness.Serve(t, harness.Options{DataDir: directory})
	server.Await(server.DoOK(http.MethodGet, "/v1/batches", nil).Get("data.0.id").Str, "the end", harness.Batch.Ended)
	server.Stop()
	harness.AssertEqual(t, "exit status after the repair", harness.Run(t, command).Wait(), 3)
	harness.AssertEqual(t, "calls before the retry", upstream.Stats().Calls, 7)
	harness.AssertEqual(t, "exit status of the retry", harness.Run(t, command).Wait(), 0)
	harness.AssertEqualSlices(
		t,
		"rows",
		harness.CustomIDs(harness.ParseResults(t, harness.ReadFile(t, outputPath))),
		rowIDs,
	)
	harness.AssertEqual(t, "calls after the repair", upstream.Stats().Calls, 11)
}
