package e2e_test

import (
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// assertSentBody fails unless the last call for row had the expected JSON body, in any field order.
func assertSentBody(t *testing.T, upstream *fake.Upstream, row, expected string) {
	t.Helper()
	got := "null"
	for _, call := range upstream.Log() {
		if call.Row == row {
			got = call.Body
		}
	}
	if !reflect.DeepEqual(harness.Decode[any](t, got), harness.Decode[any](t, expected)) {
		t.Errorf("%s was sent as %s, expected %s", row, got, expected)
	}
}

func TestInlineRowsOfEveryFormat(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, nil)
	// The options follow the rows, so a streaming parser has not seen them when it reads the rows.
	batch := server.Create(`{
		"requests": [
			{"custom_id": "a", "messages": [{"role": "user", "content": "[[a]]"}], "temperature": 0},
			{"prompt": "[[row-2]]", "max_tokens": 9, "model": "other"},
			{"custom_id": 9007199254740993, "body": {"model": "own", "max_tokens": 1,
				"messages": [{"role": "user", "content": "[[9007199254740993]]"}]}}
		],
		"model": "m", "params": {"max_tokens": 5}
	}`)
	harness.AssertEqual(t, "endpoint", batch.Get("endpoint").Str, harness.Chat)
	ids := []string{"a", "row-2", "9007199254740993"}
	server.CheckSucceeded(batch.ID, ids)
	assertSentBody(
		t,
		upstream,
		"a",
		`{"model":"m","max_tokens":5,"temperature":0,"messages":[{"role":"user","content":"[[a]]"}]}`,
	)
	assertSentBody(
		t,
		upstream,
		"row-2",
		`{"model":"other","max_tokens":9,"messages":[{"role":"user","content":"[[row-2]]"}]}`,
	)
	assertSentBody(
		t,
		upstream,
		ids[2],
		`{"model":"own","max_tokens":1,"messages":[{"role":"user","content":"[[9007199254740993]]"}]}`,
	)

	again := server.Create(harness.NewBatch{InputFileID: batch.InputFileID}) // inline rows are stored as an ordinary file
	server.CheckSucceeded(again.ID, ids)
}

func TestLargeInlineBodyOfUnknownLength(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	ids := harness.IDs("row", 100)
	var requests []string
	for _, id := range ids {
		requests = append(requests, `{"prompt":"`+generateRandomText(50<<10)+fake.Tag(id)+`"}`)
	}
	chunked := io.MultiReader(strings.NewReader(`{"requests":[` + strings.Join(requests, ",\n") + `],"model":"m"}`))
	server.CheckSucceeded(server.Create(chunked).ID, ids)
}

func TestInvalidCreateIsRejectedWithCause(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, nil)
	file := server.Upload("rows.jsonl", harness.Lines(harness.Model, "a"))
	const one = `"model":"m","requests":[{"prompt":"x"}]`
	for body, cause := range map[string]string{
		`{`:                             "JSON",
		`{}`:                            "input_file_id",
		`{"model":"m","requests":[]}`:   "requests",
		`{"model":"m","requests":{}}`:   "requests",
		`{"requests":[{"prompt":"x"}]}`: "model",
		`{"model":"m","requests":[{"prompt":"x"},{"promt":"y"}]}`:                                  "requests[1]",
		`{"model":"m","requests":[{"prompt":"x","stream":true}]}`:                                  "stream",
		`{"model":"m","requests":[{"custom_id":"a","prompt":"x"},{"custom_id":"a","prompt":"y"}]}`: "requests[0]",
		`{"model":"m","requests":[{"custom_id":"row-2","prompt":"x"},{"prompt":"y"}]}`:             "row-2",
		`{` + one + `,"input_file_id":"` + file + `"}`:                                             "input_file_id",
		`{` + one + `,"priority":101}`:                                                             "priority",
		`{` + one + `,"priority":"high"}`:                                                          "priority",
		`{` + one + `,"endpoint":"/v1/nothing"}`:                                                   "/v1/nothing",
		`{` + one + `,"metadata":{"k":"` + strings.Repeat("x", 513) + `"}}`:                        "metadata",
	} {
		t.Run(cause, func(t *testing.T) { assertRejected(t, tryCreate(server.For(t), body), http.StatusBadRequest, cause) })
	}
	harness.AssertEqualSlices(t, "batches", listIDs(server.Client, "/v1/batches"), nil)
	harness.AssertEqualSlices(t, "files", listIDs(server.Client, "/v1/files"), []string{file})
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 0)
}
