package cli_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/barge/barge/e2e/harness"
)

const testBucket = "bucket"

// objectStore is an S3 server with one bucket.
type objectStore struct {
	*fixture
	backend *s3mem.Backend
	// cutsUploads closes the connection of each upload, after a part of its body.
	cutsUploads atomic.Bool
}

// startObjectStore gives the commands of f the server's address and static credentials.
func (f *fixture) startObjectStore() *objectStore {
	store := &objectStore{fixture: f, backend: s3mem.New()}
	harness.RequireNoError(f, store.backend.CreateBucket(testBucket))
	handler := gofakes3.New(store.backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.Contains(r.URL.Path, "read-only") && r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.WriteHeader(http.StatusForbidden)
		case r.Method == http.MethodPut && store.cutsUploads.Load():
			_, _ = io.CopyN(io.Discard, r.Body, 10)
			panic(http.ErrAbortHandler)
		default:
			handler.ServeHTTP(w, r)
		}
	}))
	f.Cleanup(server.Close)
	f.env = append(f.env, "AWS_ENDPOINT_URL="+server.URL, "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=secret",
		"AWS_REGION=us-east-1", "AWS_MAX_ATTEMPTS=1", "AWS_EC2_METADATA_DISABLED=true")
	return store
}

func (s *objectStore) putObject(key, content string) {
	metadata := map[string]string{"Last-Modified": "Fri, 01 Jan 2027 00:00:00 GMT"}
	_, err := s.backend.PutObject(testBucket, key, metadata, strings.NewReader(content), int64(len(content)), nil)
	harness.RequireNoError(s, err)
}

func (s *objectStore) readGzipObject(key string) string {
	s.Helper()
	object, err := s.backend.GetObject(testBucket, key, nil)
	harness.RequireNoError(s, err)
	defer object.Contents.Close()
	decompressed, err := gzip.NewReader(object.Contents)
	harness.RequireNoError(s, err)
	content, err := io.ReadAll(decompressed)
	harness.RequireNoError(s, err)
	return string(content)
}

func TestRunReadsAndWritesS3(t *testing.T) {
	f := newFixture(t)
	store := f.startObjectStore()
	ids := harness.IDs("r", 3)
	store.putObject("in/part-0.jsonl", harness.Lines(harness.Model, ids[:2]...))
	store.putObject("in/part-1.jsonl", harness.Lines(harness.Model, ids[2:]...))
	store.putObject("in/_SUCCESS", "")
	store.putObject("index.jsonl", "not under the prefix")

	for arguments, expected := range map[string]string{
		"in --output s3://bucket/read-only/out.jsonl": "AccessDenied",
		"in --output s3://other/out.jsonl":            "NoSuchBucket",
		"in --output s3://bucket/in/out.jsonl":        "inside the input directory",
		"none":                                        "no such object",
	} {
		f.assertContains(f.runCommand(2, "run s3://bucket/"+arguments).Stderr(), expected)
	}
	f.assertEqual("calls before a valid command", f.callCount(), 0)

	const output = " --output s3://bucket/out.jsonl.gz"
	const command = "run s3://bucket/in --data state --reuse s3://bucket/out.jsonl.gz" + output
	store.cutsUploads.Store(true)
	f.assertContains(f.runCommand(1, command).Stderr(), "upload s3://bucket/out.jsonl.gz", "run the command again")
	store.cutsUploads.Store(false)
	f.runCommand(0, command)
	f.assertResults(store.readGzipObject("out.jsonl.gz"), ids)

	f.runCommand(0, "run s3://bucket/in/part-1.jsonl --reuse s3://bucket/out.jsonl.gz"+output)
	f.assertResults(store.readGzipObject("out.jsonl.gz"), ids[2:])
	f.assertResults(store.readGzipObject("out.1.jsonl.gz"), ids)
	f.assertEqual("calls", f.callCount(), len(ids))
}
