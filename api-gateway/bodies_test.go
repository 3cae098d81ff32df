package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/service/servicetest"
)

const (
	formType = "Content-Type: multipart/form-data; boundary=B"
	formEnd  = "--B--\r\n"
	chunked  = "Transfer-Encoding: chunked"
)

func formatFormField(name, value string) string {
	return fmt.Sprintf(
		"--B\r\nContent-Disposition: form-data; name=%q; filename=\"rows.jsonl\"\r\n\r\n%s\r\n",
		name,
		value,
	)
}

func formatContentLength(n int) string { return fmt.Sprint("Content-Length: ", n) }

func formatChunk(text string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(text), text) }

// largeContent exceeds the size of one RPC message.
var largeContent = strings.Repeat("0123456789", 120_000)

func stubCreateFile(f *fixture) {
	f.stubOperation(
		api.CreateFile,
		func(_ context.Context, _ api.Caller, request *api.CreateFileRequest, body io.Reader) (*api.File, error) {
			size, err := io.Copy(io.Discard, body)
			file := &api.File{Bytes: size, Filename: request.Filename, Purpose: request.Purpose}
			if request.ExpiresAfter != nil {
				file.ExpiresAt = &request.ExpiresAfter.Seconds
			}
			return file, err
		},
	)
}

func TestFormFieldsComeInAnyOrder(t *testing.T) {
	f := startGateway(t)
	stubCreateFile(f)
	file := formatFormField("file", largeContent)
	others := formatFormField("purpose", "batch") + formatFormField("expires_after[seconds]", "3600")
	w := f.dial() // one connection serves them all
	for _, form := range []string{others + file + formEnd, file + others + formEnd} {
		for framing, body := range map[string]string{
			formatContentLength(len(form)): form, chunked: formatChunk(form) + formatChunk(""),
		} {
			w.sendHeader("POST /v1/files", formType, framing)
			w.send(body)
			f.assertEqual(
				"the file",
				w.readResponse().get("[bytes,filename,purpose,expires_at]"),
				`[1200000,"rows.jsonl","batch",3600]`,
			)
		}
	}
}

func TestInvalidFormsAreRejected(t *testing.T) {
	f := startGateway(t)
	stubCreateFile(f)
	file := formatFormField("file", largeContent)
	for _, c := range []struct{ form, code string }{
		{formatFormField("purpose", "batch") + formEnd, "invalid_value"},
		{formatFormField("data", largeContent) + formEnd, "invalid_value"},
		{file + file + formEnd, "invalid_value"},
		{file + formatFormField("expires_after[seconds]", "soon") + formEnd, "invalid_value"},
		{file, "invalid_form"},
		{strings.Repeat(formatFormField("x", "y"), 200) + file + formEnd, "invalid_form"},
	} {
		f.assertError(f.sendRequest("POST", "/v1/files", c.form, formType), 400, c.code)
	}
}

func TestTruncatedBodyIsRejected(t *testing.T) {
	f := startGateway(t)
	stubCreateFile(f)
	f.stubOperation(
		api.CreateBatch,
		func(_ context.Context, _ api.Caller, _ *api.CreateBatchRequest, body io.Reader) (*api.Batch, error) {
			_, err := io.Copy(io.Discard, body)
			if err == nil {
				t.Error("ingest saw the body end")
			}
			return &api.Batch{}, err
		},
	)
	form := formatFormField("file", largeContent) + formEnd
	for _, path := range []string{"/v1/files", "/v1/batches"} {
		for _, sent := range []int{20_000, 1_000_000, len(form)} {
			for framing, body := range map[string]string{
				formatContentLength(len(form) + 1): form[:sent], chunked: formatChunk(form[:sent]),
			} {
				w := f.dial()
				w.sendHeader("POST "+path, formType, framing)
				w.send(body)
				must(t, w.CloseWrite())
				f.assertError(w.readResponse(), 400, "incomplete_body")
			}
		}
	}
}

func TestBodyOverLimitIsRejected(t *testing.T) {
	f := startGateway(t)
	stubCreateFile(f)
	for _, path := range []string{"/v1/files", "/v1/batches", "/v1/uploads/u/parts"} {
		w := f.dial()
		w.sendHeader("POST "+path, formType, formatContentLength(2*fileLimit))
		w.send(largeContent[:10_000]) // the rest is never sent, so the response cannot depend on it
		f.assertError(w.readResponse(), 413, "request_too_large")
	}
	w := f.dial()
	w.sendHeader("POST /v1/files", formType, chunked)
	w.send(formatChunk(formatFormField("file", strings.Repeat(largeContent, 10))+formEnd) + formatChunk(""))
	f.assertError(w.readResponse(), 413, "request_too_large")
}

// Python's client reads nothing until it has sent everything.
func TestRejectedRequestBodyIsDrained(t *testing.T) {
	f := startGateway(t)
	body := strings.Repeat(largeContent, 30)
	w := f.dial()
	w.sendHeader("POST /v1/nowhere", formatContentLength(len(body)))
	w.send(body)
	f.assertError(w.readResponse(), 404, "unknown_url")
}

func TestShutdownLetsAnUploadFinish(t *testing.T) {
	f := startGateway(t)
	begun := make(chan struct{})
	f.stubOperation(
		api.CreateBatch,
		func(_ context.Context, _ api.Caller, _ *api.CreateBatchRequest, body io.Reader) (*api.Batch, error) {
			close(begun)
			_, err := io.Copy(io.Discard, body)
			return &api.Batch{}, err
		},
	)
	w := f.dial()
	w.sendHeader("POST /v1/batches", formatContentLength(2*len(largeContent)))
	w.send(largeContent)
	<-begun
	go f.stop()
	servicetest.WaitUntil(t, "the listener closes", func() bool {
		conn, err := net.Dial("tcp", f.addr)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
	w.send(largeContent)
	f.assertEqual("the status", w.readResponse().status, 200)
}
