package native_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/barge/barge/e2e/collector"
	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestEachRowHasOneSpanInItsBatchsTrace(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		otlp := collector.Start(t)
		f := newFixture(t, dialect, fixtureOptions{
			config: "models: [{name: m, upstream: cloud, price: {input: 1000000}}]",
			script: func(call fake.Call) fake.Reply {
				switch {
				case call.Row == "bad":
					return fake.Error(http.StatusBadRequest, "invalid_request_error", "cannot answer "+call.Prompt)
				case call.Row == "again" && call.Attempt == 1:
					return fake.Error(http.StatusInternalServerError, "server_error", "the model crashed")
				}
				return fake.Reply{}
			},
		})
		f.Options.Env = []string{
			"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + otlp.HTTP + "/v1/traces",
			"OTEL_BSP_SCHEDULE_DELAY=20",
		}
		f.Restart()
		id := f.Submit(harness.Lines(harness.Model, "plain", "again", "bad")).ID
		f.AwaitStatus(id, "completed")
		results := f.Results(id)

		var batch, rows []collector.Span
		findSpans := func(name string) []collector.Span {
			return slices.DeleteFunc(otlp.Spans(), func(span collector.Span) bool { return span.Name != name })
		}
		harness.WaitUntil(t, "the spans", func() bool {
			batch = findSpans("send rows")
			rows = findSpans("chat m")
			return len(batch) == 1 && len(rows) >= len(results)
		})
		harness.AssertEqual(t, "rows' spans", len(rows), len(results))
		for i, expected := range []struct{ attempts, failure string }{{"1", ""}, {"2", ""}, {"1", "rejected"}} {
			index := slices.IndexFunc(
				rows,
				func(span collector.Span) bool { return span.Attributes["barge.row"] == fmt.Sprint(i+1) },
			)
			if index < 0 {
				t.Fatalf("row %d has no span among %+v", i+1, rows)
			}
			span := rows[index]
			result := results[i]
			harness.AssertEqual(
				t,
				"its service, trace and parent",
				[3]string{span.Service, span.TraceID, span.ParentID},
				[3]string{"barge-executor", batch[0].TraceID, batch[0].ID},
			)
			harness.AssertEqual(t, "generation.trace_id", result.Get("generation.trace_id").Str, span.TraceID)
			harness.AssertEqual(t, "ends after its start", span.End.After(span.Start), true)
			tokens := result.Body.Get("usage.prompt_tokens").Float()
			cost := ""
			if expected.failure == "" {
				cost = fmt.Sprint(tokens / 2) // a dollar a token, at half price
			}
			for key, value := range map[string]string{
				"barge.batch.id": id, "barge.model": "m", "barge.upstream": "cloud", "gen_ai.provider.name": dialect,
				"barge.attempts": expected.attempts, "error.type": expected.failure,
				"gen_ai.usage.input_tokens": fmt.Sprint(tokens), "barge.cost_usd": cost,
			} {
				harness.AssertEqual(t, result.CustomID+": "+key, span.Attributes[key], value)
			}
		}
		harness.AssertNotContains(t, "spans", fmt.Sprint(otlp.Spans()), "Question", "The answer")
	})
}
