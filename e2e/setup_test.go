// Package e2e_test tests `barge serve` as a black box: the real binary, HTTP and signals.
package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// startServer runs Barge with its default configuration and one upstream.
func startServer(t *testing.T, script fake.Script) (*fake.Upstream, *harness.Server) {
	t.Helper()
	upstream := fake.Start(t, fake.Options{Script: script})
	return upstream, harness.Serve(t, harness.Options{Upstream: upstream.URL})
}

// startWithConfig is startServer with settings for the upstream "main", and more lines of configuration.
func startWithConfig(
	t *testing.T,
	script fake.Script,
	settings string,
	lines ...string,
) (*fake.Upstream, *harness.Server) {
	t.Helper()
	upstream := fake.Start(t, fake.Options{Script: script})
	return upstream, harness.Serve(t, harness.Options{Config: formatConfig(upstream, settings, lines...)})
}

func formatConfig(upstream *fake.Upstream, settings string, lines ...string) string {
	return fmt.Sprintf("upstreams:\n  main: {base_url: %q, %s}\n%s\n", upstream.URL, settings, strings.Join(lines, "\n"))
}

// generateRows returns the ids row-1 to row-count, and a batch file of those rows.
func generateRows(count int) ([]string, string) { return generateNamedRows("row", count) }

func generateNamedRows(prefix string, count int) ([]string, string) {
	ids := harness.IDs(prefix, count)
	return ids, harness.Lines(harness.Model, ids...)
}

// generateRandomText returns incompressible text of about length bytes.
func generateRandomText(length int) string { return harness.GenerateRandomText(0, length) }

func generateLargeRows(ids []string, size int) string {
	var file strings.Builder
	text := generateRandomText(len(ids) * size)
	for i, id := range ids {
		file.WriteString(
			harness.Line(id, harness.Chat, harness.ChatBody(harness.Model, text[i*size:(i+1)*size]+fake.Tag(id))),
		)
	}
	return file.String()
}

// A gate blocks calls until it is closed.
type gate chan struct{}

func (g gate) script(fake.Call) fake.Reply { return fake.Reply{Until: g} }

var (
	replyAfterCalls = harness.ReplyAfterCalls
	replyToRows     = harness.ReplyToRows
	hangingReply    = harness.HangingReply
)

var (
	badRequest  = fake.Error(400, "invalid_request_error", "the prompt is too long")
	rateLimited = fake.Error(429, "rate_limit_exceeded", "slow down")
	serverError = fake.Error(500, "server_error", "the model crashed")
	unavailable = fake.Error(503, "server_is_overloaded", "the model is loading")
)

func awaitInFlight(t *testing.T, upstream *fake.Upstream, count int) {
	t.Helper()
	harness.WaitUntil(t, fmt.Sprint(count, " calls in flight"), func() bool { return upstream.Stats().InFlight == count })
}

func awaitCalls(t *testing.T, upstream *fake.Upstream, count int) {
	t.Helper()
	harness.WaitUntil(t, fmt.Sprint(count, " calls"), func() bool { return upstream.Stats().Calls >= count })
}

// assertRejected checks the status, OpenAI's error envelope, and that the message contains each cause.
func assertRejected(t *testing.T, response harness.Response, status int, cause ...string) {
	t.Helper()
	if response.Status != status {
		t.Fatalf("got %s, expected status %d", response, status)
	}
	for _, field := range []string{"message", "type", "param", "code"} {
		if !response.Get("error." + field).Exists() {
			t.Errorf("the error has no %s: %s", field, response)
		}
	}
	harness.AssertContains(t, "the error", response.Get("error.message").Str, cause...)
}

func tryUpload(t *testing.T, client *harness.Client, name, content string) harness.Response {
	t.Helper()
	response, err := client.TryUpload(name, strings.NewReader(content))
	harness.RequireNoError(t, err)
	return response
}

func tryCreate(client *harness.Client, body any) harness.Response {
	return client.Do(http.MethodPost, "/v1/batches", body)
}

// listIDs returns the ids on the first page of a list.
func listIDs(client *harness.Client, path string) []string {
	var ids []string
	for _, id := range client.DoOK(http.MethodGet, path, nil).Get("data.#.id").Array() {
		ids = append(ids, id.Str)
	}
	return ids
}

// runBarrierBatch runs a batch of the single row "marker" to completion. Rows that were runnable earlier have been
// dispatched by then, so a test can assert that a call was not made.
func runBarrierBatch(client *harness.Client) {
	client.RunBatch(harness.Model, "marker")
}
