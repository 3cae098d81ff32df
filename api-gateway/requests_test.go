package gateway

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/disk"
)

func TestAPIKeyAuthentication(t *testing.T) {
	f := startGateway(t)
	f.stubOperation(
		api.GetBatch,
		func(_ context.Context, caller api.Caller, _ *api.ByID, _ io.Reader) (*api.Batch, error) {
			return &api.Batch{KeyName: caller.Key}, nil
		},
	)
	for _, headers := range [][]string{
		{"Authorization: bearer  " + apiKey},
		{"Authorization: ", "X-Api-Key: " + apiKey},
		{"Authorization: Bearer of-a-proxy", "X-Api-Key: " + apiKey},
	} {
		f.assertEqual("the caller", f.sendRequest("GET", "/v1/batches/b", "", headers...).get("key_name"), "ci")
	}
	for _, wrong := range []string{"", "Bearer", "Bearer " + apiKey + "x", "Basic " + apiKey, apiKey} {
		f.assertError(f.sendRequest("GET", "/v1/batches/b", "", "Authorization: "+wrong), 401, "invalid_api_key")
	}
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		f.assertEqual(path, f.sendRequest("GET", path, "", "Authorization: ").body, "probed "+path)
	}
}

func TestInvalidRequestsAreRejected(t *testing.T) {
	f := startGateway(t)
	for _, c := range []struct {
		method, path, body string
		status             int
		code, param        string
	}{
		{"GET", "/v2/batches", "", 404, "unknown_url", ""},
		{"PUT", "/v1/batches", "", 405, "method_not_allowed", ""},
		{"GET", "/v1/batches?limit=ten", "", 400, "invalid_value", "limit"},
		{"GET", "/v1/batches/b/results?retries=maybe", "", 400, "invalid_value", "retries"},
		{"PATCH", "/v1/batches/b", `{"priority":"high"}`, 400, "invalid_value", "priority"},
		{"PATCH", "/v1/batches/b", `{"metadata":{}}`, 400, "invalid_value", "metadata"},
		{"PATCH", "/v1/batches/b", `{"priority":`, 400, "invalid_json", ""},
		{"PATCH", "/v1/batches/b", "", 400, "invalid_json", ""},
		{"POST", "/v1/uploads", strings.Repeat(" ", 2<<20), 413, "request_too_large", ""},
		{"GET", "/healthz", "a body", 413, "request_too_large", ""},
		{"POST", "/v1/files", "{}", 400, "invalid_value", "file"},
	} {
		got := f.sendRequest(c.method, c.path, c.body)
		f.assertError(got, c.status, c.code)
		f.assertEqual(c.path+"'s param", got.get("error.param"), c.param)
	}
	f.assertError(f.sendRequest("GET", "/v1/batches", "", "X-Long: "+strings.Repeat("x", 20<<10)), 431, "invalid_http")
}

func TestPermanentFailuresAreNotRetried(t *testing.T) {
	f := startGateway(t)
	f.stubError(api.CancelBatch, &batch.StateError{Action: "cancel", Status: batch.Completed})
	f.stubError(api.CreateBatch, disk.ErrFull)
	f.stubError(api.PauseBatch, context.DeadlineExceeded)
	for path, expected := range map[string][2]string{
		"/v1/batches/b/cancel": {"invalid_state", "false"},
		"/v1/batches":          {"disk_full", "false"},
		"/v1/batches/b/pause":  {"unavailable", ""},
	} {
		got := f.sendRequest("POST", path, "")
		f.assertEqual(path, [2]string{got.get("error.code"), got.header.Get("X-Should-Retry")}, expected)
	}
}

func TestAnthropicCallersGetTheirEnvelope(t *testing.T) {
	f := startGateway(t)
	const version = "Anthropic-Version: 2023-06-01"
	for kind, responses := range map[string][]httpResponse{
		"not_found_error": {
			f.sendRequest("GET", "/v1/files", "", version), f.sendRequest("POST", "/v1/files", "", version),
			f.sendRequest("POST", "/v1/messages", ""),
		},
		"authentication_error":  {f.sendRequest("GET", "/v1/messages/batches", "", "Authorization: ")},
		"invalid_request_error": {f.sendRequest("GET", "/v1/messages/batches?limit=x", "")},
	} {
		for _, got := range responses {
			id := got.header.Get("Request-Id")
			if got.get("type") != "error" || got.get("error.type") != kind || id == "" || got.get("request_id") != id {
				t.Errorf("got %v, expected a %s with its request id", got, kind)
			}
		}
	}
}

func TestCreateForwardsHeadersAndBody(t *testing.T) {
	f := startGateway(t)
	const traceID, sent = "0af7651916cd43dd8448eb211c80319c", `{ "requests" : [] }`
	f.stubOperation(
		api.CreateBatch,
		func(ctx context.Context, _ api.Caller, request *api.CreateBatchRequest, body io.Reader) (*api.Batch, error) {
			text, err := io.ReadAll(body)
			f.assertEqual("the body", string(text), sent)
			f.assertEqual("Once", request.Idempotency, api.Idempotency{IdempotencyKey: "k1", Retried: true})
			f.assertEqual("the headers", *request.Anthropic, api.AnthropicHeaders{Version: "2026-10-21", Beta: "a,b,c"})
			f.assertEqual("the trace", trace.SpanContextFromContext(ctx).TraceID().String(), traceID)
			return &api.Batch{ID: "batch_1"}, err
		},
	)
	w := f.dial()
	w.sendHeader(
		"POST /v1/messages/batches?beta=true",
		"Content-Length: 19",
		"Expect: 100-continue",
		"Idempotency-Key: k1",
		"X-Stainless-Retry-Count: 1",
		"Anthropic-Version: 2026-10-21",
		"Anthropic-Beta: a,b",
		"Anthropic-Beta: c",
		"Traceparent: 00-"+traceID+"-b7ad6b7169203331-01",
	)
	f.assertEqual("the first status", w.readResponse().status, http.StatusContinue)
	w.send(sent)
	f.assertEqual("the id", w.readResponse().get("id"), "msgbatch_1")
}
