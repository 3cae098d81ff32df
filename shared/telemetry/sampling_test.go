package telemetry

import (
	"context"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/barge/barge/shared/batch"
)

func TestSamplingOfALargeBatchFollowsOnlyTheCallersDecision(t *testing.T) {
	newService := func(root sdktrace.Sampler) Service {
		return Service{tracer: sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.ParentBased(root))).Tracer("")}
	}
	// They represent a ratio sampler that drops the request's trace and keeps a row's.
	dropping := newService(sdktrace.NeverSample())
	keeping := newService(sdktrace.AlwaysSample())
	const callerSpan = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7"
	for traceparent, expected := range map[string]bool{callerSpan + "-00": false, callerSpan + "-01": true, "": true} {
		requestContext, _ := dropping.StartSpan(RestoreContext(t.Context(), traceparent), "request")
		ingestContext := RestoreContext(t.Context(), EncodeContext(requestContext))
		record := &batch.Record{Total: maxRowsInTrace + 1}
		if err := dropping.Enqueue(ingestContext, record, nil, func(context.Context) error { return nil }); err != nil {
			t.Fatal(err)
		}
		if isSampled := keeping.NewGenerations(record).Begin(time.Now()).TraceID != ""; isSampled != expected {
			t.Errorf("with the traceparent %q, a row is sampled: %t, expected %t", traceparent, isSampled, expected)
		}
	}
}
