package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/barge/barge/e2e/collector"
	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// The failure modes of serveQuotingError. The first segment of the base URL's path selects one.
var (
	// These suspend the model, so every workspace's batches show the reason.
	suspendingFailures = []string{"429", "503", "529", "retry-after"}
	// With these, the rows wait for a control request, and their batch shows the reason.
	undecidedFailures = []string{"401", "402", "403", "500", "502", "error-in-200", "abort", "text", "not-http"}
	// These make dead letters.
	rowFailures = []string{"400", "404", "422", "307", "trailing-bytes"}
)

var privateMarker = regexp.MustCompile(privateText + `[\w-]*`)

// serveQuotingError quotes a request that holds privateText in every field of an
// error. Other requests hang, so that they never replace that error.
func serveQuotingError(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body) // a truncated request has no marker
	quoted := privateMarker.FindString(string(request))
	if r.Method == http.MethodGet { // native mode lists batches before it uploads
		fmt.Fprint(w, `{"data":[]}`)
		return
	}
	failure := strings.Split(r.URL.Path, "/")[1]
	if quoted == "" && slices.Contains(rowFailures, failure) && strings.HasSuffix(r.URL.Path, "/completions") {
		fmt.Fprint(w, `{"choices":[{"message":{"content":"OK"},"finish_reason":"stop"}]}`)
		return
	}
	if quoted == "" {
		<-r.Context().Done()
		return
	}
	w.Header().Set("X-Request-Id", quoted)
	errorBody := fake.Error(0, quoted, "cannot read "+quoted).Body
	writeRaw := func(format string) {
		conn, _, _ := http.NewResponseController(w).Hijack() // HTTP/1.1 always allows it
		defer conn.Close()
		fmt.Fprintf(conn, format, quoted)
	}
	switch failure {
	case "error-in-200":
		fmt.Fprint(w, errorBody)
	case "abort":
		fmt.Fprintf(w, `{"id":%[1]q,"model":%[1]q,"choices":[{"message":{},"finish_reason":"abort %[1]s"}]}`, quoted)
	case "text":
		fmt.Fprint(w, quoted)
	case "not-http":
		writeRaw("%s\r\n\r\n")
	case "trailing-bytes":
		writeRaw("HTTP/1.1 400 Bad Request\r\nContent-Length: 2\r\n\r\n{}%s")
	case "retry-after":
		w.Header().Set("Retry-After", "600")
		http.Error(w, errorBody, http.StatusTooManyRequests)
	default:
		status, _ := strconv.Atoi(failure)
		http.Error(w, errorBody, status)
	}
}

// readAllRoutes returns all that client can read through GET routes, for each id.
func readAllRoutes(t *testing.T, client *harness.Client, ids []string) string {
	var text strings.Builder
	for _, r := range listRoutes(t, client) {
		for i, id := range ids {
			path := pathParameterPattern.ReplaceAllString(r.path, id)
			if r.method != http.MethodGet || path == r.path && i > 0 {
				continue
			}
			if path == "/v1/batches" {
				path += "?limit=1000"
			}
			response, err := client.Open(http.MethodGet, path, nil)
			harness.RequireNoError(t, err)
			for lines := bufio.NewReader(response.Body); err == nil; {
				var line string
				line, err = lines.ReadString('\n')
				text.WriteString(line)
				if strings.HasPrefix(line, "data:") { // an event stream has no end
					break
				}
			}
			response.Body.Close()
		}
	}
	return text.String()
}

func TestUpstreamTextStaysInItsWorkspace(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(serveQuotingError))
	t.Cleanup(upstream.Close)
	var webhookBodies sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the test waits for a complete body
		webhookBodies.Store(string(body), true)
	}))
	t.Cleanup(receiver.Close)

	upstreams := "upstreams:\n"
	models := "models:\n"
	var suspendedModels []string
	addModel := func(name, failure, settings string) {
		upstreams += fmt.Sprintf("  %s: {base_url: %s/%s/v1, %s}\n", name, upstream.URL, failure, settings)
		models += fmt.Sprintf("  - {name: %[1]s, upstream: %[1]s}\n", name)
	}
	for _, failure := range slices.Concat(suspendingFailures, undecidedFailures) {
		addModel("proxy-"+failure, failure, "max_attempts: 20")
		suspendedModels = append(suspendedModels, "proxy-"+failure)
	}
	for _, failure := range []string{"401", "402", "404", "429", "500", "503", "not-http"} {
		addModel("native-"+failure, failure, "mode: native")
		suspendedModels = append(suspendedModels, "native-"+failure)
	}
	for _, failure := range rowFailures {
		addModel("proxy-"+failure, failure, "max_attempts: 1")
	}
	traces := collector.Start(t)
	server := harness.Serve(t, harness.Options{
		Config: upstreams + models + workspacesConfig + "webhooks: {allow_networks: [127.0.0.0/8]}",
		Args:   []string{"--log-level", "debug"},
		Env:    []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + traces.HTTP, "OTEL_BSP_SCHEDULE_DELAY=20"},
	})
	red := server.As(redKey)
	blue := server.As(blueKey)
	admin := server.As(adminKey)

	var allIDs, blueIDs []string
	redIDByModel := map[string]string{}
	for _, model := range suspendedModels {
		redIDByModel[model] = red.Create(harness.Inline(model, harness.IDs(privateText, 10)...)).ID
		allIDs = append(allIDs, redIDByModel[model])
	}
	for _, failure := range rowFailures {
		// A body of this size goes through net/http's Transport, which logs trailing bytes.
		line := harness.Line(
			"a",
			harness.Chat,
			harness.ChatBody("proxy-"+failure, privateText+" "+generateRandomText(70<<10)),
		)
		allIDs = append(allIDs, red.AwaitStatus(red.Submit(line).ID, "completed").ID)
	}
	isSuspended := func(b harness.Batch) bool { return b.Get("waiting.upstream").Str != "" && b.Waiting.Message != "" }
	for model, redID := range redIDByModel {
		red.Await(redID, "the error of "+model, func(b harness.Batch) bool {
			return isSuspended(b) && (strings.HasSuffix(model, "not-http") || strings.Contains(b.Waiting.Message, privateText))
		})
		request := harness.Inline(model, "other")
		request.WebhookURL = receiver.URL
		blueIDs = append(blueIDs, blue.Create(request).ID)
		if slices.Contains(undecidedFailures, strings.TrimPrefix(model, "proxy-")) {
			continue
		}
		waiting := blue.Await(blueIDs[len(blueIDs)-1], "the suspension of "+model, isSuspended)
		harness.AssertNotContains(t, "blue's batch on "+model, waiting.JSON, privateText)
	}
	allIDs = append(allIDs, blueIDs...)
	harness.AssertContains(t, "red's routes", readAllRoutes(t, red, allIDs[:1]), "cannot read "+privateText)
	harness.AssertNotContains(t, "blue's routes", readAllRoutes(t, blue, allIDs), privateText)
	harness.AssertNotContains(t, "the admin's routes", readAllRoutes(t, admin, allIDs), privateText)

	ended := blueIDs[0]
	for _, id := range allIDs {
		admin.Do(http.MethodPost, "/v1/batches/"+id+"/cancel?force=true", nil)
		if blue.Do(http.MethodGet, "/v1/batches/"+id, nil).Get("execution_mode").Str == "proxy" {
			ended = id
		}
	}
	harness.WaitUntil(t, "a webhook for "+ended, func() (found bool) {
		for body := range webhookBodies.Range {
			harness.AssertNotContains(t, "a webhook", fmt.Sprint(body), privateText)
			found = found || strings.Contains(fmt.Sprint(body), ended) && strings.Contains(fmt.Sprint(body), "batch.cancelled")
		}
		return found
	})
	harness.AssertNotContains(t, "blue's routes after the cancel", readAllRoutes(t, blue, blueIDs), privateText)
	harness.AssertNotContains(t, "the admin's list after the cancel", admin.Get("/v1/batches?limit=1000"), privateText)
	harness.WaitUntil(t, "the span of a failed row", func() bool {
		return strings.Contains(fmt.Sprint(traces.Spans()), "error.type:rejected")
	})
	harness.AssertNotContains(t, "spans", fmt.Sprint(traces.Spans()), privateText)
	harness.AssertNotContains(t, "metrics", string(server.Metrics()), privateText)
	harness.AssertNotContains(t, "the log", server.Stderr(), privateText)
}
