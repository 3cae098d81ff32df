package telemetry

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/collector"
	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

var callerParentSpan = collector.Span{TraceID: callerTrace, ID: callerSpan}

func TestOneTraceFollowsABatchThroughSeparateProcesses(t *testing.T) {
	t.Parallel()
	otlp := collector.Start(t)
	upstream := fake.Start(t, fake.Options{Script: replyWithFailures})
	hooks := make(chan string, 16)
	receiver := httptest.NewServer(
		http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { hooks <- r.Header.Get("Traceparent") }),
	)
	defer receiver.Close()
	url := harness.StartNATS(t).ClientURL()
	services := map[string]*harness.Server{}
	run := harness.NewServiceStarter(
		t,
		url,
		harness.Options{Config: formatFallbackConfig(upstream), Env: newExportEnv(otlp.HTTP)},
	)
	for _, name := range []string{"notifier", "executor", "ingest", "gateway"} {
		services[name] = run(name)
	}
	conn := harness.ConnectNATS(t, url)
	queue := harness.Must(conn.SubscribeSync("_barge.rows.>"))(t)
	harness.RequireNoError(t, conn.FlushTimeout(harness.WaitTimeout))

	gateway := services["gateway"]
	request := harness.Inline("big", "plain", "falls", "bad")
	request.WebhookURL = receiver.URL + "/hook-token"
	request.Params = json.RawMessage(`{"temperature":0.5,"max_tokens":77}`)
	id := withTraceContext(gateway.Client).Create(request).ID
	gateway.AwaitStatus(id, "completed")

	entry := awaitSpans(t, otlp, "POST /v1/batches", 1)[0]
	create := awaitSpans(t, otlp, "create batch", 1)[0]
	send := awaitSpans(t, otlp, "send rows", 1)[0]
	assertChildOf(t, entry, callerParentSpan, "barge-gateway")
	assertChildOf(t, create, entry, "barge-ingest")
	assertChildOf(t, send, create, "barge-ingest")
	assertChildOf(t, awaitSpans(t, otlp, "end batch", 1)[0], send, "barge-notifier")
	assertAttributes(
		t,
		send,
		map[string]string{"barge.batch.id": id, "messaging.system": "nats", "messaging.batch.message_count": "3"},
	)
	posts := awaitSpans(t, otlp, "POST webhook", 2)
	received := []string{<-hooks, <-hooks}
	for _, post := range posts {
		assertChildOf(t, post, send, "barge-notifier")
		harness.AssertEqual(
			t,
			"the receiver got the webhook's span",
			slices.Contains(received, formatTraceparent(post)),
			true,
		)
	}
	queued, err := queue.NextMsg(harness.WaitTimeout)
	harness.RequireNoError(t, err)
	harness.AssertEqual(t, "a row's header in NATS", queued.Header.Get("traceparent"), formatTraceparent(send))

	byRow := map[string]collector.Span{}
	for _, span := range awaitSpans(t, otlp, "chat big", 3) {
		assertChildOf(t, span, send, "barge-executor")
		number, _ := strconv.Atoi(span.Attributes["barge.row"])
		result := gateway.Results(id)[number-1]
		harness.AssertEqual(t, "generation.trace_id", result.Get("generation.trace_id").Str, callerTrace)
		harness.AssertEqual(t, "failed", span.Failed, !result.Succeeded())
		harness.AssertEqual(t, "ends after its start", span.End.After(span.Start), true)
		assertAttributes(t, span, map[string]string{
			"gen_ai.operation.name":      "chat",
			"gen_ai.provider.name":       "openai",
			"gen_ai.request.model":       "big",
			"server.address":             "127.0.0.1",
			"gen_ai.request.temperature": "0.5",
			"gen_ai.request.max_tokens":  "77",
			"gen_ai.response.id":         result.Body.Get("id").Str,
			"gen_ai.usage.input_tokens":  fmt.Sprint(result.Body.Get("usage.prompt_tokens").Int()),
			"gen_ai.usage.output_tokens": fmt.Sprint(result.Body.Get("usage.completion_tokens").Int()),
			"messaging.system":           "nats",
			"messaging.operation.name":   "process",
			"barge.batch.id":             id,
		})
		byRow[result.CustomID] = span
	}
	assertAttributes(
		t,
		byRow["plain"],
		map[string]string{
			"barge.model":                    "big",
			"barge.fallback":                 "false",
			"barge.attempts":                 "1",
			"gen_ai.response.finish_reasons": "[stop]",
		},
	)
	assertAttributes(
		t,
		byRow["falls"],
		map[string]string{"barge.model": "small", "barge.upstream": "spare", "barge.fallback": "true", "barge.attempts": "2"},
	)
	assertAttributes(t, byRow["bad"], map[string]string{"error.type": "rejected"})
	harness.AssertEqual(
		t,
		"failed attempts",
		fmt.Sprint(byRow["falls"].Events),
		"[map[barge.model:big barge.upstream:gpu error.type:server_error http.response.status_code:500]]",
	)
	for _, call := range upstream.Log() {
		harness.AssertEqual(
			t,
			"traceparent at the upstream",
			call.Header.Get("Traceparent"),
			formatTraceparent(byRow[call.Row]),
		)
		harness.AssertEqual(t, "tracestate at the upstream", call.Header.Get("Tracestate"), tracestate)
	}

	secrets := []string{"Question", "The answer", "upstream-secret-key", "hook-token", harness.Key}
	harness.AssertNotContains(t, "spans", fmt.Sprint(otlp.Spans()), secrets...)
	for service, message := range map[string]string{"ingest": "batch created", "notifier": "batch ended"} {
		line := regexp.MustCompile(`.*"` + message + `".*\n`)
		harness.WaitUntil(t, message, func() bool { return line.MatchString(services[service].Stderr()) })
		harness.AssertEqual(
			t,
			message,
			gjson.Get(line.FindString(services[service].Stderr()), "[batch,trace_id]").Raw,
			fmt.Sprintf("[%q,%q]", id, callerTrace),
		)
		harness.AssertNotContains(t, "logs", services[service].Stderr(), secrets...)
	}
}

func TestTraceFromNATSSurvivesAKill(t *testing.T) {
	t.Parallel()
	otlp := collector.Start(t)
	upstream := fake.Start(t, fake.Options{Script: fake.Always(harness.HangingReply)})
	server := harness.Serve(
		t,
		harness.Options{Upstream: upstream.URL, Args: []string{"--nats-listen", "127.0.0.1:0"}, Env: newExportEnv(otlp.HTTP)},
	)
	conn := harness.ConnectNATS(t, server.NATSURL(), nats.UserInfo("default", harness.Key), nats.NoReconnect())
	body, _ := json.Marshal(harness.Inline("m", "a"))
	reply, err := conn.RequestMsg(
		&nats.Msg{Subject: "barge.v1.batches.create", Header: nats.Header{"traceparent": {traceparent}}, Data: body},
		harness.WaitTimeout,
	)
	harness.RequireNoError(t, err)
	assertChildOf(t, awaitSpans(t, otlp, "create batch", 1)[0], callerParentSpan, "barge-ingest")
	send := awaitSpans(t, otlp, "send rows", 1)[0]
	harness.WaitUntil(t, "the call", func() bool { return upstream.Calls("a") == 1 })

	server.Kill()
	upstream.SetScript(nil)
	server.Restart()
	server.AwaitStatus(gjson.GetBytes(reply.Data, "id").Str, "completed")
	assertChildOf(t, awaitSpans(t, otlp, "chat m", 1)[0], send, "barge-executor")
	assertChildOf(t, awaitSpans(t, otlp, "end batch", 1)[0], send, "barge-notifier")
}

func TestRowsOfLargeBatchHaveSeparateTraces(t *testing.T) {
	t.Parallel()
	otlp := collector.Start(t)
	server := harness.Serve(
		t,
		harness.Options{Env: newExportEnv(
			otlp.GRPC,
			"OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
			"OTEL_SERVICE_NAME=llm",
			"OTEL_METRIC_EXPORT_INTERVAL=500",
			"OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20t0ken",
			"OTEL_RESOURCE_ATTRIBUTES=deployment.environment.name=test",
		)},
	)
	id := withTraceContext(server.Client).Submit(harness.Lines("echo", harness.IDs("row", 1001)...)).ID
	server.AwaitStatus(id, "completed")
	results := server.Results(id)
	awaitSpans(t, otlp, "chat echo", 1001)
	harness.WaitUntil(t, "metrics", func() bool { return otlp.MetricSender("barge.rows") != "" })
	harness.AssertEqual(t, "exit status", server.Stop(), 0)

	send := awaitSpans(t, otlp, "send rows", 1)[0]
	traces := map[string]bool{}
	for _, span := range awaitSpans(t, otlp, "chat echo", 1001) {
		number, _ := strconv.Atoi(span.Attributes["barge.row"])
		if span.ParentID != "" || !slices.Equal(span.Links, []string{send.ID}) ||
			results[number-1].Get("generation.trace_id").Str != span.TraceID ||
			span.Service != "llm-executor" ||
			span.Resource["deployment.environment.name"] != "test" {
			t.Fatalf("the result %s has the span %+v", results[number-1], span)
		}
		traces[span.TraceID] = true
	}
	harness.AssertEqual(t, "traces", len(traces), 1001)
	harness.AssertEqual(t, "the service of the batch's span", send.Service, "llm-ingest")
	harness.AssertEqual(t, "authorization", otlp.Authorization(), "Bearer t0ken")
	harness.AssertEqual(t, "the sender of barge.rows", otlp.MetricSender("barge.rows"), "llm-notifier")
}

func TestRunExportsContentIfConfigured(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(
		t,
		"rows.jsonl",
		`{"prompt":"Say \"é\""}`+"\n"+`{"prompt":"`+strings.Repeat("é", 100_000)+`"}`,
	)
	var otlp *collector.Collector
	var run *harness.Process
	// A run waits only two seconds for its last export, which a loaded machine can exceed.
	harness.WaitUntil(t, "a run that exports before it exits", func() bool {
		otlp = collector.Start(t)
		run = harness.Run(t, harness.Command{
			Args: []string{
				"run",
				file,
				"--model",
				"echo",
				"--system",
				"Be brief.",
				"--config",
				harness.WriteFile(t, "barge.yaml", "telemetry: {record_content: true}"),
			},
			Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + otlp.HTTP},
		})
		harness.AssertEqual(t, "exit status", run.Wait(), 0)
		return len(findSpans(otlp, "chat echo")) >= 2 && otlp.MetricSender("barge.rows") != ""
	})
	for _, span := range awaitSpans(t, otlp, "chat echo", 2) {
		prompt := span.Attributes["gen_ai.input.messages"]
		output := span.Attributes["gen_ai.output.messages"]
		harness.AssertEqual(
			t,
			"generation.trace_id",
			harness.ParseResults(t, run.Stdout())[0].Get("generation.trace_id").Str,
			span.TraceID,
		)
		if span.Attributes["barge.row"] == "2" {
			harness.AssertEqual(
				t,
				"a long prompt is truncated and valid JSON",
				len(prompt) > 16_000 && len(prompt) < 17_000 && json.Valid([]byte(prompt)),
				true,
			)
			continue
		}
		harness.AssertEqual(
			t,
			"prompt",
			prompt,
			`[{"role":"system","parts":[{"type":"text","content":"Be brief."}]},`+
				`{"role":"user","parts":[{"type":"text","content":"Say \"é\""}]}]`,
		)
		harness.AssertEqual(
			t,
			"response text",
			output,
			`[{"role":"assistant","parts":[{"type":"text","content":"Say \"é\""}],"finish_reason":"stop"}]`,
		)
	}
	harness.AssertEqual(t, "the sender of barge.rows", otlp.MetricSender("barge.rows"), "barge-notifier")
}
