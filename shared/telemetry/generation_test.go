package telemetry

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
)

const batchTrace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

func newTracedService(processor sdktrace.SpanProcessor) Service {
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithSpanProcessor(processor),
		sdktrace.WithSampler(sdktrace.AlwaysSample()),
	)
	return Service{tracer: provider.Tracer(scopeName)}
}

func TestRowsAllocateNothingUnlessExported(t *testing.T) {
	spans := Service{}.NewGenerations(&batch.Record{Trace: batchTrace})
	allocationCount := testing.AllocsPerRun(100, func() {
		span := spans.Begin(time.Time{})
		span.RecordFailure(config.Route{}, "timeout", 0)
		span.End(&Outcome{})
	})
	if allocationCount > 0 {
		t.Errorf("%v allocations for each row, expected 0", allocationCount)
	}
}

func TestSpanOfFailedRowHasStatusAndFirstAttempts(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	startedAt := time.Now().Add(-time.Minute)
	generation := newTracedService(recorder).NewGenerations(&batch.Record{Trace: batchTrace}).Begin(startedAt)
	for i := range 200 {
		generation.RecordFailure(config.Route{Upstream: &config.Upstream{}}, "server_error", 500+i)
	}
	row := &rows.Line{URL: endpoint.Embeddings, Model: "m\xff" + strings.Repeat("x", 1000)}
	generation.End(&Outcome{Row: row, Result: &result.Generation{}, ErrorType: "timeout"})

	span := recorder.Ended()[0]
	if expected := "embeddings m" + strings.Repeat("x", maxNameBytes-2); span.Name() != expected {
		t.Errorf("name = %q, expected %q", span.Name(), expected)
	}
	if span.SpanKind() != trace.SpanKindClient || !span.StartTime().Equal(startedAt) {
		t.Errorf("kind = %s and start = %s, expected client and %s", span.SpanKind(), span.StartTime(), startedAt)
	}
	if expected := (sdktrace.Status{Code: codes.Error, Description: "timeout"}); span.Status() != expected {
		t.Errorf("status = %v, expected %v", span.Status(), expected)
	}
	firstEvent := attribute.NewSet(span.Events()[0].Attributes...)
	statusCode, _ := firstEvent.Value("http.response.status_code")
	if len(span.Events()) != maxEvents || statusCode.AsInt64() != 500 {
		t.Errorf("%d events from status %v, expected %d from 500", len(span.Events()), statusCode, maxEvents)
	}
}

func TestContentOfEachEndpoint(t *testing.T) {
	for path, testCase := range map[string]struct{ request, response, expected string }{
		endpoint.Messages: {
			request: `{"system":[{"type":"text","text":"s"}],"messages":[{"role":"user",
				"content":[{"type":"image","source":{"data":"AAAA"}},{"type":"text","text":"q"}]}]}`,
			response: `{"content":[{"type":"text","text":"a"}],"stop_reason":"end_turn"}`,
			expected: "[system:s user:q assistant:a]",
		},
		endpoint.Responses: {
			request:  `{"instructions":"s","input":"q"}`,
			response: `{"output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"a"}]}]}`,
			expected: "[system:s user:q assistant:a]",
		},
		endpoint.Completions: {
			request:  `{"prompt":"q"}`,
			response: `{"choices":[{"text":"a"}]}`,
			expected: "[user:q assistant:a]",
		},
		endpoint.Embeddings: {
			request:  `{"input":["q","r"]}`,
			response: `{"data":[{"embedding":[1]}]}`,
			expected: "[user:q user:r]",
		},
	} {
		outcome := &Outcome{
			Row:          &rows.Line{URL: path, Body: []byte(testCase.request)},
			ResponseBody: []byte(testCase.response),
		}
		var messages []string
		for _, pair := range appendContentAttributes(nil, outcome) {
			for _, message := range gjson.Parse(pair.Value.AsString()).Array() {
				messages = append(messages, message.Get("role").Str+":"+message.Get("parts.0.content").Str)
			}
		}
		if actual := fmt.Sprint(messages); actual != testCase.expected {
			t.Errorf("%s: messages = %s, expected %s", path, actual, testCase.expected)
		}
	}
}
