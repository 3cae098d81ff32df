package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// fillDiskUntil leaves about remainingBytes free. It writes in steps, because the server may write meanwhile.
func fillDiskUntil(t *testing.T, disk string, remainingBytes int64) {
	t.Helper()
	filler := harness.Must(os.Create(filepath.Join(disk, "filler")))(t)
	defer filler.Close()
	for block := make([]byte, 16<<10); ; {
		var usage syscall.Statfs_t
		harness.RequireNoError(t, syscall.Statfs(disk, &usage))
		if int64(usage.Bavail)*usage.Bsize <= remainingBytes {
			return
		}
		harness.Must(filler.Write(block))(t)
	}
}

func TestDeleteErasesOnFullDisk(t *testing.T) {
	t.Parallel()
	disk, isDone := mountSmallDisk(t)
	if isDone {
		return
	}
	marked := newMarkedRows()
	upstream := fake.Start(t, fake.Options{Script: marked.buildScript("")})
	server := harness.Serve(t, harness.Options{Upstream: upstream.URL, DataDir: filepath.Join(disk, "data")})
	retained := server.RunBatch(harness.Model, "retained")
	lines := marked.buildLines(harness.IDs("row", 3)) + generateLargeRows(harness.IDs("large", 100), 150<<10)
	deleted := server.AwaitStatus(server.Submit(lines).ID, "completed")
	marked.prompt.waitUntilStored(t, server, inSegments)
	marked.errorMessage.waitUntilStored(t, server, inRecords, inEvents)

	fillDiskUntil(t, disk, 128<<10)
	awaitLowDisk(t, server)
	deleteBatchAndInput(server, deleted)
	waitUntilErased(t, server, marked.prompt, marked.response, marked.errorMessage)
	server.CheckSucceeded(retained.ID, []string{"retained"})
}

// killDuringCompaction calls trigger, and kills the server as soon as it
// creates the temporary copy of a block of stream.
func killDuringCompaction(t *testing.T, server *harness.Server, stream string, trigger func()) {
	t.Helper()
	descriptor := harness.Must(syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC))(t)
	events := os.NewFile(uintptr(descriptor), "inotify")
	defer events.Close()
	directory := filepath.Join(server.Options.DataDir, "jetstream", "BARGE", "streams", stream, "msgs")
	harness.Must(syscall.InotifyAddWatch(descriptor, directory, syscall.IN_CREATE))(t)
	trigger()
	harness.RequireNoError(t, events.SetReadDeadline(time.Now().Add(harness.WaitTimeout)))
	buffer := make([]byte, 4096)
	for {
		byteCount := harness.Must(events.Read(buffer))(t)
		if strings.Contains(string(buffer[:byteCount]), ".new") {
			server.Kill()
			return
		}
	}
}

func TestKillDuringErasureLosesNoLiveData(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	var markers []marker
	var deletedIDs []string
	retained := map[string]string{}
	for i := range 4 {
		markers = append(markers, newMarker())
		line := harness.Line("a", harness.Chat, harness.ChatBody(harness.Model, string(markers[i])))
		deletedIDs = append(
			deletedIDs,
			server.Upload("deleted.jsonl", line+generateLargeRows(harness.IDs("row", 3), 100<<10)),
		)
		content := generateLargeRows(harness.IDs(fmt.Sprint("retained", i), 15), 100<<10)
		retained[server.Upload("retained.jsonl", content)] = content
	}
	for i, stream := range []string{inSegments, "KV_" + inRecords} {
		markers[i].waitUntilStored(t, server, inSegments)
		killDuringCompaction(t, server, stream, func() { server.DoOK(http.MethodDelete, "/v1/files/"+deletedIDs[i], nil) })
		server.Restart()
		waitUntilErased(t, server, markers[i])
		for id, content := range retained {
			harness.AssertEqual(t, "a retained file is intact", server.Content(id) == content, true)
		}
	}

	// A temporary copy that a kill left behind holds these too.
	for _, id := range deletedIDs[2:] {
		server.DoOK(http.MethodDelete, "/v1/files/"+id, nil)
	}
	waitUntilErased(t, server, markers...)
}
