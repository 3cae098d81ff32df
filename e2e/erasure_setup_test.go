package e2e_test

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// marker is random text, which MinLZ stores as it is where it first occurs in a block.
type marker string

func newMarker() marker { return marker(rand.Text() + rand.Text()) }

// findFiles returns the paths of the files under directory that hold m. It
// searches for the middle of m, since a compressor may encode its ends as copies.
func (m marker) findFiles(directory string) (paths []string) {
	pattern := []byte(m[16:36])
	_ = filepath.WalkDir(directory, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // fails for a directory, or a file that was just removed
		if bytes.Contains(content, pattern) {
			paths = append(paths, strings.TrimPrefix(path, directory))
		}
		return nil
	})
	return paths
}

// waitUntilStored waits until each of pathParts is in the path of a file that holds m.
func (m marker) waitUntilStored(t *testing.T, server *harness.Server, pathParts ...string) {
	t.Helper()
	for _, part := range pathParts {
		harness.WaitUntil(t, "the marker to be in "+part, func() bool {
			return strings.Contains(strings.Join(m.findFiles(server.Options.DataDir), "\n"), part)
		})
	}
}

func waitUntilErased(t *testing.T, server *harness.Server, markers ...marker) {
	t.Helper()
	var paths []string
	t.Cleanup(func() {
		if len(paths) > 0 {
			t.Logf("a marker is still in %q", paths)
		}
	})
	for _, m := range markers {
		emptyScanCount := 0 // one scan can miss a file that is being renamed
		harness.WaitUntil(t, "the marker to be erased", func() bool {
			paths = m.findFiles(server.Options.DataDir)
			emptyScanCount++
			if len(paths) > 0 {
				emptyScanCount = 0
			}
			return emptyScanCount == 2
		})
	}
}

// markedRows makes rows whose prompts, responses and error messages hold one marker each.
type markedRows struct {
	prompt, response, errorMessage marker
}

func newMarkedRows() markedRows {
	return markedRows{prompt: newMarker(), response: newMarker(), errorMessage: newMarker()}
}

// buildLines returns a batch file. The upstream rejects the row whose id ends in "-1".
func (r markedRows) buildLines(ids []string) string {
	var file strings.Builder
	for _, id := range ids {
		prompt := harness.Prompt(id) + " " + string(r.prompt)
		file.WriteString(harness.Line(id, harness.Chat, harness.ChatBody(harness.Model, prompt)))
	}
	return file.String()
}

// buildScript pads each marked response with padding, and leaves other rows to the default.
func (r markedRows) buildScript(padding string) fake.Script {
	return func(call fake.Call) fake.Reply {
		switch {
		case !strings.Contains(call.Prompt, string(r.prompt)):
			return fake.Reply{}
		case strings.HasSuffix(call.Row, "-1"):
			return fake.Error(http.StatusBadRequest, "invalid_request_error", string(r.errorMessage))
		default:
			return fake.Reply{Text: string(r.response) + padding}
		}
	}
}

func deleteBatchAndInput(server *harness.Server, batch harness.Batch) {
	server.DoOK(http.MethodDelete, "/v1/files/"+batch.InputFileID, nil)
	server.DoOK(http.MethodDelete, "/v1/batches/"+batch.ID, nil)
}
