package telemetry

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// The W3C headers, in the lower case that NATS clients look for.
const (
	parentHeader = "traceparent"
	stateHeader  = "tracestate"
)

// maxStateBytes is the tracestate length that W3C requires to be propagated. Every call of a
// row carries it.
const maxStateBytes = 512

// EncodeContext returns the span of ctx as text for a record: its traceparent, then any
// tracestate after a space. It is empty if there is no span.
func EncodeContext(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	if state := carrier[stateHeader]; state != "" && len(state) <= maxStateBytes {
		return carrier[parentHeader] + " " + state
	}
	return carrier[parentHeader]
}

// RestoreContext returns ctx with the span that EncodeContext encoded as its parent span.
func RestoreContext(ctx context.Context, encoded string) context.Context {
	parent, state, _ := strings.Cut(encoded, " ")
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{parentHeader: parent, stateHeader: state})
}

func parseSpanContext(encoded string) trace.SpanContext {
	return trace.SpanContextFromContext(RestoreContext(context.Background(), encoded))
}

// ownRootKey is the tracestate key of an unsampled trace whose root is Barge's. It distinguishes a decision of
// Barge's sampler, which is made again for each row of a large batch, from a caller's, which applies to all rows.
const ownRootKey = "barge"

func markOwnRoot(root trace.SpanContext) trace.SpanContext {
	state, _ := root.TraceState().Insert(ownRootKey, "root") // the key and the value are valid
	return root.WithTraceState(state)
}

func isUnsampledByCaller(span trace.SpanContext) bool {
	return span.IsValid() && !span.IsSampled() && span.TraceState().Get(ownRootKey) == ""
}

// Inject calls set with the W3C headers of a span that EncodeContext encoded.
func Inject(encoded string, set func(name, value string)) {
	parent, state, _ := strings.Cut(encoded, " ")
	if parent != "" {
		set(parentHeader, parent)
	}
	if state != "" {
		set(stateHeader, state)
	}
}

// Extract is the reverse of Inject.
func Extract(get func(name string) string) string {
	return strings.TrimSpace(get(parentHeader) + " " + get(stateHeader))
}
