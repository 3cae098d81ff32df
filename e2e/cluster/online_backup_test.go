//go:build unix

package cluster

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

var (
	backupCount  = flag.Int("backups", 1, "take and verify this many backups of a busy server")
	backupNATS   = flag.String("backup-nats", "", "back up a server on the empty NATS deployment at these `URLs`")
	backupConfig = flag.String("backup-config", "", "the `YAML` of the server that is backed up")
)

// storedObject is a file or a batch whose creation was acknowledged. A zero time is an event that has not happened.
type storedObject struct {
	path                                  string
	contentDigest                         [sha256.Size]byte // of a file
	rowIDs                                []string          // of a batch
	createdAt, deleteStartedAt, deletedAt time.Time
}

// backupWorkload uploads, runs and deletes files and batches.
type backupWorkload struct {
	isStopped   atomic.Bool
	deleteCount atomic.Int64
	mu          sync.Mutex
	objects     []*storedObject
}

func (w *backupWorkload) addObject(object *storedObject) *storedObject {
	w.mu.Lock()
	defer w.mu.Unlock()
	object.createdAt = time.Now()
	w.objects = append(w.objects, object)
	return object
}

func (w *backupWorkload) deleteObject(client *harness.Client, object *storedObject) {
	setToNow := func(field *time.Time) {
		w.mu.Lock()
		defer w.mu.Unlock()
		*field = time.Now()
	}
	setToNow(&object.deleteStartedAt)
	client.DoOK(http.MethodDelete, object.path, nil)
	setToNow(&object.deletedAt)
	w.deleteCount.Add(1)
}

func (w *backupWorkload) runClient(client *harness.Client, index int) {
	random := rand.New(rand.NewPCG(*seed, uint64(index)))
	for step := 0; !w.isStopped.Load(); step++ {
		rowIDs := harness.IDs(fmt.Sprintf("c%d-%d", index, step), 1+random.IntN(8))
		// One file in four is too large for a KV value.
		padding := strings.Repeat(" ", max(0, random.IntN(4)-2)*300_000)
		content := strings.Replace(harness.Lines(harness.Model, rowIDs...), "{", "{"+padding, 1)
		fileID := client.Upload("input.jsonl", content)
		file := w.addObject(&storedObject{path: "/v1/files/" + fileID, contentDigest: sha256.Sum256([]byte(content))})
		batchID := client.Create(harness.NewBatch{InputFileID: fileID, Endpoint: harness.Chat, Window: "24h"}).ID
		batch := w.addObject(&storedObject{path: "/v1/batches/" + batchID, rowIDs: rowIDs})
		if random.IntN(2) == 0 {
			w.deleteObject(client, file)
		}
		if random.IntN(4) > 0 {
			client.AwaitStatus(batchID, "completed")
			w.deleteObject(client, batch)
		}
	}
}

// checkRestored verifies a server that runs on a backup which was taken between start and end.
func (w *backupWorkload) checkRestored(t *testing.T, restored *harness.Server, start, end time.Time) {
	t.Helper()
	isBefore := func(event, limit time.Time) bool { return !event.IsZero() && event.Before(limit) }
	for _, object := range w.objects {
		exists := restored.Do(http.MethodGet, object.path, nil).Status == http.StatusOK
		mustExist := object.createdAt.Before(start) && !isBefore(object.deleteStartedAt, end)
		switch {
		case exists && isBefore(object.deletedAt, start), !exists && mustExist:
			t.Errorf("%+v exists: %t, in a backup from %s to %s", *object, exists, start, end)
		case exists && object.rowIDs == nil:
			digest := sha256.Sum256([]byte(restored.Get(object.path + "/content")))
			harness.AssertEqual(t, "the digest of "+object.path, digest, object.contentDigest)
		case exists:
			restored.CheckSucceeded(filepath.Base(object.path), object.rowIDs)
		}
	}
}

func TestBackupOfBusyServer(t *testing.T) {
	t.Parallel()
	const clientCount, runningRowCount = 3, 400
	release := make(chan struct{})
	runningRowIDs := harness.IDs("running", runningRowCount)
	upstream := fake.Start(t, fake.Options{
		Script: harness.ReplyToRows(fake.Reply{Until: release}, runningRowIDs[runningRowCount-1]),
	})
	// The path of this directory's socket exceeds the limit of an address.
	options := harness.Options{Upstream: upstream.URL, DataDir: filepath.Join(t.TempDir(), strings.Repeat("d", 100))}
	options.Config = *backupConfig
	source := []string{"--data", options.DataDir}
	if *backupNATS != "" {
		source = []string{"--nats", *backupNATS}
		options.Args = source
	}
	server := harness.Serve(t, options)
	w := &backupWorkload{}
	runningID := server.Create(harness.Inline(harness.Model, runningRowIDs...)).ID
	w.addObject(&storedObject{path: "/v1/batches/" + runningID, rowIDs: runningRowIDs})
	var clients sync.WaitGroup
	stopClients := func() {
		w.isStopped.Store(true)
		clients.Wait()
	}
	defer stopClients()
	for index := range clientCount {
		clients.Go(func() { w.runClient(server.Client, index) })
	}
	harness.WaitUntil(t, "some deletes", func() bool { return w.deleteCount.Load() >= clientCount })

	directory := t.TempDir()
	times := []time.Time{time.Now()}
	for index := range *backupCount {
		requireSuccess(t, append([]string{"backup", filepath.Join(directory, fmt.Sprint(index, ".zip"))}, source...)...)
		times = append(times, time.Now())
	}
	stopClients()
	server.Kill()
	close(release)
	t.Logf("%d backups took %s, beside %d objects", *backupCount, time.Since(times[0]), len(w.objects))

	for index := range *backupCount {
		dataDirectory := filepath.Join(directory, fmt.Sprint(index))
		requireSuccess(t, "restore", "--data", dataDirectory, dataDirectory+".zip")
		requireSuccess(t, "check", "--data", dataDirectory)
		restored := harness.Serve(t, harness.Options{Upstream: upstream.URL, DataDir: dataDirectory})
		w.checkRestored(t, restored, times[index], times[index+1])
		restored.Kill()
		requireSuccess(t, "check", "--data", dataDirectory)
	}
}
