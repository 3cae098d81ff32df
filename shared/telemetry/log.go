package telemetry

import (
	"context"
	"log/slog"

	"go.opentelemetry.io/otel/trace"
)

// batchLogKey is the log attribute that holds a batch's id.
const batchLogKey = "batch"

// WithTraceIDs returns a logger that adds trace_id and span_id to each record: those of its
// context, or else those of the batch in its batchLogKey attribute. getBatchTrace returns a
// batch's span as EncodeContext encodes it.
func WithTraceIDs(log *slog.Logger, getBatchTrace func(batch string) string) *slog.Logger {
	return slog.New(traceIDHandler{Handler: log.Handler(), getBatchTrace: getBatchTrace})
}

type traceIDHandler struct {
	slog.Handler
	getBatchTrace func(batch string) string
}

func (h traceIDHandler) Handle(ctx context.Context, record slog.Record) error {
	span := trace.SpanContextFromContext(ctx)
	for field := range record.Attrs {
		if field.Key == batchLogKey && !span.IsValid() {
			span = parseSpanContext(h.getBatchTrace(field.Value.String()))
		}
	}
	if span.IsValid() {
		record = record.Clone()
		record.AddAttrs(slog.String("trace_id", span.TraceID().String()), slog.String("span_id", span.SpanID().String()))
	}
	return h.Handler.Handle(ctx, record)
}

func (h traceIDHandler) WithAttrs(fields []slog.Attr) slog.Handler {
	return traceIDHandler{Handler: h.Handler.WithAttrs(fields), getBatchTrace: h.getBatchTrace}
}

func (h traceIDHandler) WithGroup(name string) slog.Handler {
	return traceIDHandler{Handler: h.Handler.WithGroup(name), getBatchTrace: h.getBatchTrace}
}
