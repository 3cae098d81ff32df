package e2e_test

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func formatRow(id string) string { return strings.TrimSuffix(harness.Lines(harness.Model, id), "\n") }

func encodeUTF16(order binary.AppendByteOrder, text string) string {
	var file []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		file = order.AppendUint16(file, unit)
	}
	return string(file)
}

func TestBatchFileEncodingsAndLineEndings(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	a := formatRow("a")
	b := formatRow("é😀")
	for name, file := range map[string]string{
		"UTF-8 with a BOM":  "\ufeff" + a + "\n" + b + "\n",
		"UTF-16 LE":         encodeUTF16(binary.LittleEndian, a+"\r\n"+b+"\r\n"),
		"UTF-16 BE":         encodeUTF16(binary.BigEndian, a+"\n"+b),
		"blank lines":       "\n" + a + "\n\n  \n" + b + "\n\n",
		"no final newline":  a + "\n" + b,
		"CRLF":              a + "\r\n" + b + "\r\n",
		"no method and url": strings.ReplaceAll(a+"\n"+b, `"method":"POST","url":"/v1/chat/completions",`, ""),
	} {
		t.Run(name, func(t *testing.T) {
			client := server.For(t)
			outcome := client.CheckSucceeded(client.Submit(file).ID, []string{"a", "é😀"})
			harness.AssertEqual(t, "the stored input file", client.Content(outcome.InputFileID), file)
		})
	}
}

func TestInvalidFileIsRejectedWithLineNumber(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, nil)
	b := formatRow("b")
	for name, c := range map[string]struct{ line, cause string }{
		"not JSON":         {`{"custom_id":`, "JSON"},
		"not an object":    {`[1]`, "object"},
		"no custom_id":     {strings.Replace(b, `"custom_id":"b",`, "", 1), "custom_id"},
		"repeated id":      {formatRow("a"), "line 1"},
		"no model":         {strings.Replace(b, `"model":"m",`, "", 1), "model"},
		"streaming":        {strings.Replace(b, `"model"`, `"stream":true,"model"`, 1), "stream"},
		"another endpoint": {harness.Line("b", "/v1/embeddings", `{"model":"m","input":"x"}`), "/v1/embeddings"},
		"long id":          {formatRow(strings.Repeat("x", 513)), "512"},
		"deep nesting": {
			strings.Replace(b, `"model"`, `"x":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+`,"model"`, 1),
			"128",
		},
		"invalid UTF-8": {strings.Replace(b, "Question", "caf\xe9", 1), "UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			response := tryUpload(t, server.For(t), "rows.jsonl", formatRow("a")+"\r\n\r\n"+c.line+"\n"+formatRow("c"))
			assertRejected(t, response, http.StatusBadRequest, "line 3", c.cause)
			harness.AssertEqual(t, "lines listed", response.Get("error.errors.#.line").Raw, "[3]")
		})
	}
	assertRejected(t, tryUpload(t, server.Client, "rows.jsonl", " \n\n"), http.StatusBadRequest)
	manyErrors := tryUpload(t, server.Client, "rows.jsonl", strings.Repeat(formatRow("a")+"\n", 300))
	assertRejected(t, manyErrors, http.StatusBadRequest, "line 2")
	harness.AssertEqual(t, "errors listed", manyErrors.Get("error.errors.#").Int(), 100)

	harness.AssertEqualSlices(t, "stored files", listIDs(server.Client, "/v1/files"), nil)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 0)
}

func TestInputOverLimitIsRejected(t *testing.T) {
	t.Parallel()
	_, server := startWithConfig(t, nil, "", "limits: {rows: 10, file_bytes: 1MiB, row_bytes: 256KiB}")
	for name, file := range map[string]string{
		"rows": harness.Lines(harness.Model, harness.IDs("row", 11)...),
		"row":  generateLargeRows([]string{"a"}, 300<<10),
		"file": generateLargeRows(harness.IDs("row", 10), 200<<10),
	} {
		response := tryUpload(t, server.Client, "rows.jsonl", file)
		if response.Status != http.StatusBadRequest && response.Status != http.StatusRequestEntityTooLarge {
			t.Errorf("past the limit on the %s: %s", name, response)
		}
	}
	harness.AssertEqualSlices(t, "stored files", listIDs(server.Client, "/v1/files"), nil)
	ids, file := generateRows(10)
	server.CheckSucceeded(server.Submit(file).ID, ids)
}

func TestTruncatedRequestStoresNothing(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, nil)
	_, file := generateRows(100)
	for _, c := range []struct{ path, contentType, body string }{
		{
			"/v1/files", "multipart/form-data; boundary=x",
			"--x\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\nbatch\r\n" +
				"--x\r\nContent-Disposition: form-data; name=\"file\"; filename=\"f.jsonl\"\r\n\r\n" + file,
		},
		{
			"/v1/batches",
			"application/json",
			`{"model":"m","requests":[` + strings.Repeat(`{"prompt":"hi"},`, 2000) + `{"prompt":"hi"}`,
		},
	} {
		address, err := net.ResolveTCPAddr("tcp", strings.TrimPrefix(server.URL, "http://"))
		harness.RequireNoError(t, err)
		connection, err := net.DialTCP("tcp", nil, address)
		harness.RequireNoError(t, err)
		fmt.Fprintf(
			connection,
			"POST %s HTTP/1.1\r\nHost: barge\r\nAuthorization: Bearer %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s",
			c.path,
			harness.Key,
			c.contentType,
			len(c.body)+1000,
			c.body,
		)
		harness.RequireNoError(t, connection.CloseWrite())
		reply := make([]byte, len("HTTP/1.1 200"))
		_, _ = connection.Read(reply) // returns once the server has handled the request
		connection.Close()
		if string(reply) == "HTTP/1.1 200" {
			t.Errorf("%s accepted a truncated body", c.path)
		}
	}
	harness.AssertEqualSlices(t, "files", listIDs(server.Client, "/v1/files"), nil)
	harness.AssertEqualSlices(t, "batches", listIDs(server.Client, "/v1/batches"), nil)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 0)
}

func TestEveryEndpointPassesItsBodyThrough(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, nil)
	for endpoint, fields := range map[string]string{
		harness.Chat:             `"messages":[{"role":"user","content":%s}],"seed":9007199254740993,"top_p":1.0`,
		"/v1/responses":          `"input":%s,"unheard_of":{"b":1,"a":"<\u00e9>"}`,
		"/v1/embeddings":         `"input":[%s]`,
		"/v1/completions":        `"prompt":%s`,
		"/v1/moderations":        `"input":%s`,
		"/v1/images/generations": `"prompt":%s`,
	} {
		body := `{"model":"m",` + fmt.Sprintf(fields, harness.Quote(harness.Prompt(endpoint))) + "}"
		file := server.Upload("rows.jsonl", harness.Line(endpoint, endpoint, body))
		server.CheckSucceeded(
			server.Create(harness.NewBatch{InputFileID: file, Endpoint: endpoint, Window: "24h"}).ID,
			[]string{endpoint},
		)
		calls := upstream.Log()
		harness.AssertEqual(t, "path", calls[len(calls)-1].Path, endpoint)
		harness.AssertEqual(t, "body", calls[len(calls)-1].Body, body)
	}
}

func TestUnusualIDsRoundTrip(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	ids := []string{
		"/data/" + strings.Repeat("deep/", 90) + "scan 1.png",
		"問題一",
		"a.b *>",
		"A.B *>",
		"../x",
		`q"\`,
		" padded ",
		"a\nb",
		"007",
	}
	server.CheckSucceeded(server.Submit(harness.Lines(harness.Model, ids...)).ID, ids)
}

func TestLargeRowsAndResponsesSucceed(t *testing.T) {
	t.Parallel()
	longText := generateRandomText(2 << 20)
	upstream, server := startServer(t, replyToRows(fake.Reply{Text: longText}, "long response"))
	sizes := map[string]int{"70 KiB": 70 << 10, "1.5 MiB": 3 << 19, "9 MiB": 9 << 20, "long response": 12}
	var ids []string
	var file strings.Builder
	prompts := map[string]string{}
	for id, size := range sizes {
		ids = append(ids, id)
		prompts[id] = fake.Tag(id) + generateRandomText(size)
		file.WriteString(harness.Line(id, harness.Chat, harness.ChatBody(harness.Model, prompts[id])))
	}
	for _, result := range server.CheckSucceeded(server.Submit(file.String()).ID, ids).Results {
		harness.AssertEqual(
			t,
			"the long response in "+result.CustomID,
			result.Text() == longText,
			result.CustomID == "long response",
		)
	}
	for _, call := range upstream.Log() {
		harness.AssertEqual(t, "the prompt of "+call.Row+" is intact", call.Prompt == prompts[call.Row], true)
	}
}

func TestBatchCompletesAfterInputFileIsDeleted(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, replyAfterCalls(5, hangingReply), "max_concurrency: 8")
	ids := harness.IDs("row", 300)
	batch := server.Submit(generateLargeRows(ids, 8<<10))
	server.AwaitCompleted(batch.ID, 5)
	server.DoOK(http.MethodDelete, "/v1/files/"+batch.InputFileID, nil)

	server.Kill() // so that the rows must be read from the store again
	upstream.SetScript(replyToRows(badRequest, "row-300"))
	server.Restart()
	harness.AssertEqual(t, "failed rows", server.Check(batch.ID, "completed", ids).Counts.Failed, 1)
	upstream.SetScript(nil)
	server.CheckSucceeded(server.Act(batch.ID, "retry").ID, []string{"row-300"})
}
