package cronrun_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/telemetry"
)

func TestRunStartsTraceLinkedToTemplate(t *testing.T) {
	exports := make(chan []byte, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		exports <- body
	}))
	defer receiver.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", receiver.URL)
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
	created := time.Now()
	template := newTemplate(t, batch.Schedule{Cron: "* * * * *", Timezone: "UTC"}, created)
	process, err := telemetry.Start(t.Context(), template.env.Log, false)
	must(t, err)
	defer process.Stop()
	template.env.Telemetry, err = process.NewService(t.Context(), "scheduler")
	must(t, err)
	template.updateTemplate(func(r *batch.Record) {
		r.Trace = "00-" + strings.Repeat("61", 16) + "-" + strings.Repeat("62", 8) + "-01"
	})
	must(t, template.env.Store.Catalog.Sync(t.Context()))

	must(t, template.newRunner().Tick(t.Context(), template.id, created.Add(time.Minute)))
	var export collector.ExportTraceServiceRequest
	must(t, proto.Unmarshal(<-exports, &export))
	span := export.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()[0]
	links := span.GetLinks()
	if len(links) != 1 || string(links[0].GetSpanId()) != "bbbbbbbb" || len(span.GetParentSpanId()) > 0 {
		t.Errorf("the run's span is %v, expected a root span with one link to the template's", span)
	}
	expected := fmt.Sprintf("00-%x-%x-01", span.GetTraceId(), span.GetSpanId())
	if got := template.listRuns()[0].Trace; got != expected {
		t.Errorf("the run's Trace is %s, expected %s", got, expected)
	}
}
