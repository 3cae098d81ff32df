package streaming_test

import (
	"encoding/json/jsontext"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	completions = "/v1/completions"
	responses   = "/v1/responses"
	messages    = "/v1/messages"
)

// readGeneration returns the response to request, whose seed is its first text.
func readGeneration(request *http.Request) (g *generation, isStreamed bool) {
	text, _ := io.ReadAll(request.Body)
	body := gjson.ParseBytes(text)
	var seed uint64
	for _, path := range []string{"prompt", "input", "messages.0.content", "messages.0.content.0.text"} {
		seed += body.Get(path).Uint()
	}
	return generate(request.URL.Path, seed), body.Get("stream").Bool()
}

// encodeStream returns the events of g as providers frame them.
func (g *generation) encodeStream() string {
	var text strings.Builder
	for _, data := range g.events {
		if name := gjson.Get(data, "type").Str; name != "" {
			fmt.Fprintf(&text, "event: %s\n", name)
		}
		fmt.Fprintf(&text, "data: %s\n\n", data)
	}
	return text.String()
}

// writeResponse writes a stream in parts of random sizes.
func (g *generation) writeResponse(w http.ResponseWriter, isStreamed bool) {
	if !isStreamed {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, g.plain)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for text := g.encodeStream(); text != ""; {
		size := min(1+g.IntN(1000), len(text))
		fmt.Fprint(w, text[:size])
		_ = http.NewResponseController(w).Flush()
		text = text[size:]
	}
}

// runSeeds runs a batch with a row for each seed below rowCount, and returns its results.
func runSeeds(server *harness.Server, path, model string, rowCount int) []harness.Result {
	var lines, requests []string
	for seed := range rowCount {
		id := fmt.Sprint("row-", seed)
		body := fmt.Sprintf(`{"model":%q,"max_tokens":9,"messages":[{"role":"user","content":"%d"}]}`, model, seed)
		switch path {
		case completions:
			body = fmt.Sprintf(`{"model":%q,"prompt":"%d"}`, model, seed)
		case responses:
			body = fmt.Sprintf(`{"model":%q,"input":"%d"}`, model, seed)
		}
		lines = append(lines, harness.Line(id, path, body))
		requests = append(requests, fmt.Sprintf(`{"custom_id":%q,"params":%s}`, id, body))
	}
	var id string
	if path == messages {
		id = server.DoOK(http.MethodPost, "/v1/messages/batches", `{"requests":`+encodeArray(requests)+`}`).Get("id").Str
	} else {
		fileID := server.Upload("rows.jsonl", strings.Join(lines, ""))
		id = server.Create(harness.NewBatch{InputFileID: fileID, Endpoint: path}).ID
	}
	return server.Results(server.AwaitStatus(id, "completed").ID)
}

func assertSameJSON(t *testing.T, description, actual, expected string) {
	t.Helper()
	actualValue := jsontext.Value(actual)
	expectedValue := jsontext.Value(expected)
	harness.RequireNoError(t, actualValue.Canonicalize())
	harness.RequireNoError(t, expectedValue.Canonicalize())
	if string(actualValue) != string(expectedValue) {
		t.Fatalf("%s:\n  actual: %s\nexpected: %s", description, actualValue, expectedValue)
	}
}
