package gateway

import (
	"compress/gzip"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/protocol/endpoint"
)

func stubEndedMessageBatch(f *fixture) {
	f.stubOperation(
		api.GetBatch,
		func(_ context.Context, _ api.Caller, request *api.ByID, _ io.Reader) (*api.Batch, error) {
			return &api.Batch{ID: request.ID, Endpoint: endpoint.Messages, Status: batch.Completed}, nil
		},
	)
}

// Vercel's AI SDK and ellmer fetch results_url as it is. The official SDKs append a relative one to their base URL.
func TestResultsURLIsAbsoluteExceptForOfficialSDKs(t *testing.T) {
	f := startGateway(t)
	stubEndedMessageBatch(f)
	const path = "/v1/messages/batches/msgbatch_1"
	for expectedBase, headers := range map[string][]string{
		"http://" + f.addr:  nil,
		"https://" + f.addr: {"X-Forwarded-Proto: HTTPS"},
		"https://example.test/llm": {
			"X-Forwarded-Proto: https, http", "X-Forwarded-Host: example.test, inner", "X-Forwarded-Prefix: /llm/",
		},
		"http://example.test/llm": {"X-Forwarded-Proto: ftp", "X-Forwarded-Host: example.test", "X-Forwarded-Prefix: llm"},
		"":                        {"X-Stainless-Lang: python"},
	} {
		f.assertEqual(
			"results_url",
			f.sendRequest("GET", path, "", headers...).get("results_url"),
			expectedBase+path+"/results",
		)
	}
}

func TestRepeatedSlashesAreMergedInAPIPaths(t *testing.T) {
	f := startGateway(t)
	stubEndedMessageBatch(f)
	for _, path := range []string{"/v1/batches//batch_1", "//v1/batches/batch_1?beta=true", "/v1///batches/batch_1"} {
		f.assertEqual("the id at "+path, f.sendRequest("GET", path, "").get("id"), "batch_1")
	}
	f.assertError(f.sendRequest("GET", "//metrics", ""), 404, "unknown_url")
}

func TestFileDownloadServesRange(t *testing.T) {
	f := startGateway(t)
	ref, err := f.env.Store.Blobs.Put(t.Context(), ids.Blob.New(), []byte(largeContent), disk.Results)
	must(t, err)
	path := f.storeFile("rows.jsonl", ref)
	etag := f.sendRequest("GET", path, "").header.Get("ETag")
	for _, c := range []struct {
		byteRange, ifRange, contentRange, content string
		status                                    int
	}{
		{"bytes=0-0", "", "bytes 0-0/1200000", "0", 206},
		{"bytes=999998-1000002", etag, "bytes 999998-1000002/1200000", "89012", 206},
		{"bytes=3-", "", "bytes 3-1199999/1200000", largeContent[3:], 206},
		{"bytes=-2", "", "bytes 1199998-1199999/1200000", "89", 206},
		{"bytes=1199999-2000000", "", "bytes 1199999-1199999/1200000", "9", 206},
		{"bytes=0-0", `"other"`, "", largeContent, 200},
		{"bytes=0-1,5-6", "", "", largeContent, 200},
		{"rows=1-2", "", "", largeContent, 200},
	} {
		response := f.sendRequest("GET", path, "", "Range: "+c.byteRange, "If-Range: "+c.ifRange)
		f.assertEqual("the status for "+c.byteRange, response.status, c.status)
		f.assertEqual("Content-Range", response.header.Get("Content-Range"), c.contentRange)
		f.assertEqual("the content's match for "+c.byteRange, response.body == c.content, true)
	}
	unsatisfiable := f.sendRequest("GET", path, "", "Range: bytes=1200000-")
	f.assertError(unsatisfiable, 416, "range_not_satisfiable")
	f.assertEqual("Content-Range", unsatisfiable.header.Get("Content-Range"), "bytes */1200000")
}

func TestRequestBodyMayBeGzipEncoded(t *testing.T) {
	f := startGateway(t)
	stubCreateFile(f)
	compressForm := func(content string) string {
		var compressed strings.Builder
		writer, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed)
		_, err := io.WriteString(writer, formatFormField("file", content)+formEnd)
		must(t, err)
		must(t, writer.Close())
		return compressed.String()
	}
	upload := func(encoding, body string) httpResponse {
		return f.sendRequest("POST", "/v1/files", body, formType, "Content-Encoding: "+encoding)
	}
	form := compressForm(largeContent)
	f.assertEqual("the size", upload("GZIP", form).get("bytes"), "1200000")
	f.assertError(upload("gzip", form[:len(form)-1]), 400, "invalid_gzip")
	f.assertError(upload("gzip", "this is not compressed"), 400, "invalid_gzip")
	f.assertError(upload("gzip", compressForm(strings.Repeat("a", 2*fileLimit))), 413, "request_too_large")
	f.assertError(upload("br", form), 415, "unsupported_encoding")
}
