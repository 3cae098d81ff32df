package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/barge/barge/shared/batch"
)

// rowsDestination is the messaging.destination.name of ROWS.
const rowsDestination = "rows"

// Service is the telemetry of one service. The zero value records nothing, but propagates a
// caller's trace context.
type Service struct {
	tracer trace.Tracer // nil unless traces are exported

	meter metric.Meter
}

// StartSpan starts a span as a child of the one in ctx.
func (s Service) StartSpan(
	ctx context.Context,
	name string,
	options ...trace.SpanStartOption,
) (context.Context, trace.Span) {
	if s.tracer == nil {
		return ctx, noop.Span{}
	}
	isRoot := !trace.SpanContextFromContext(ctx).IsValid()
	ctx, span := s.tracer.Start(ctx, name, options...)
	if isRoot && !span.SpanContext().IsSampled() {
		ctx = trace.ContextWithSpanContext(ctx, markOwnRoot(span.SpanContext()))
	}
	return ctx, span
}

// SetSpanError marks span as failed. It takes an errorType and no message, because messages
// may quote a prompt.
func SetSpanError(span trace.Span, errorType string) {
	span.SetAttributes(semconv.ErrorTypeKey.String(errorType))
	span.SetStatus(codes.Error, errorType)
}

// Enqueue calls store, which stores the new batch r, in the batch's span. It sets r.Trace to
// that span, the parent of the batch's later spans. template is the template of which r is a
// cron run, or nil.
func (s Service) Enqueue(ctx context.Context, r, template *batch.Record, store func(context.Context) error) error {
	options := []trace.SpanStartOption{
		trace.WithSpanKind(trace.SpanKindProducer),
		trace.WithAttributes(
			semconv.MessagingSystemKey.String(messagingSystem),
			semconv.MessagingOperationName("send"),
			semconv.MessagingOperationTypeSend,
			semconv.MessagingDestinationName(rowsDestination),
			semconv.MessagingBatchMessageCount(r.Total),
			KeyBatch.String(r.ID),
			keyWorkspace.String(r.Workspace),
			keyPriority.Int(r.Priority),
		),
	}
	if template != nil {
		options = append(options, trace.WithAttributes(keyTemplate.String(template.ID)))
		if origin := parseSpanContext(template.Trace); origin.IsValid() {
			options = append(options, trace.WithLinks(trace.Link{SpanContext: origin}))
		}
	}
	ctx, span := s.StartSpan(ctx, "send "+rowsDestination, options...)
	defer span.End()
	r.Trace = EncodeContext(ctx)
	err := store(ctx)
	if err != nil {
		SetSpanError(span, "not_stored")
	}
	return err
}
