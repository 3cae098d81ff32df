package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
)

const (
	// maxRowsInTrace is the largest row count at which rows' spans are children of the batch's
	// span. Trace viewers fail on much larger traces, so above it each row is a linked root.
	maxRowsInTrace = 1000
	// maxEvents bounds the span of a row that is retried for hours.
	maxEvents = 32
)

// Generations starts the spans of one batch's rows.
type Generations struct {
	tracer    trace.Tracer // nil unless traces are exported
	batchID   string
	parentCtx context.Context
	links     []trace.Link
	// passThrough is the Generation of every row if tracer is nil.
	passThrough Generation
}

// NewGenerations returns the span factory for the rows of record.
func (s Service) NewGenerations(record *batch.Record) *Generations {
	batchSpan := parseSpanContext(record.Trace)
	g := &Generations{
		tracer:      s.tracer,
		batchID:     record.ID,
		parentCtx:   context.Background(),
		passThrough: Generation{TraceContext: record.Trace, TraceID: getSampledTraceID(batchSpan)},
	}
	if record.Total <= maxRowsInTrace || isUnsampledByCaller(batchSpan) {
		g.parentCtx = trace.ContextWithSpanContext(g.parentCtx, batchSpan)
	} else if batchSpan.IsValid() {
		g.links = []trace.Link{{SpanContext: batchSpan}}
	}
	return g
}

func getSampledTraceID(span trace.SpanContext) string {
	if !span.IsSampled() {
		return ""
	}
	return span.TraceID().String()
}

// Generation is the span of one row, from its first call to its result.
type Generation struct {
	TraceContext string // the argument of Inject for the row's calls
	TraceID      string // empty unless the trace is sampled

	span       trace.Span // nil unless the span is exported
	batchID    string
	eventCount int
}

// Begin starts the span of a row at startedAt. It does not allocate unless traces are exported.
func (g *Generations) Begin(startedAt time.Time) *Generation {
	if g.tracer == nil {
		return &g.passThrough
	}
	ctx, span := g.tracer.Start(
		g.parentCtx,
		"", // End sets the name
		trace.WithSpanKind(trace.SpanKindClient),
		trace.WithTimestamp(startedAt),
		trace.WithLinks(g.links...),
	)
	generation := &Generation{
		TraceContext: EncodeContext(ctx),
		TraceID:      getSampledTraceID(span.SpanContext()),
		batchID:      g.batchID,
	}
	if span.SpanContext().IsSampled() {
		generation.span = span
	}
	return generation
}

// RecordFailure adds an event for each of the first maxEvents failed attempts.
// statusCode is 0 if the attempt had no response.
func (g *Generation) RecordFailure(route config.Route, errorType string, statusCode int) {
	if g.span == nil || g.eventCount == maxEvents {
		return
	}
	g.eventCount++
	attributes := []attribute.KeyValue{
		keyModel.String(truncateUTF8(route.Model, maxNameBytes)),
		keyUpstream.String(route.Upstream.Name),
		semconv.ErrorTypeKey.String(errorType),
	}
	if statusCode != 0 {
		attributes = append(attributes, semconv.HTTPResponseStatusCode(statusCode))
	}
	g.span.AddEvent("attempt failed", trace.WithAttributes(attributes...))
}

// Outcome describes a finished row.
type Outcome struct {
	Row          *rows.Line
	Result       *result.Generation
	Upstream     *config.Upstream // nil if the row had no call
	ResponseBody []byte           // in the row's dialect; nil unless a call succeeded
	ErrorType    string           // the error.type, or empty
	Cost         batch.Money
	// RecordContent adds the text of the prompt and of the response to the span.
	RecordContent bool
}

// End sets the span's name, attributes and status from outcome, and queues it for export.
func (g *Generation) End(outcome *Outcome) {
	if g.span == nil {
		return
	}
	g.span.SetName(GetOperationName(outcome.Row.URL) + " " + truncateUTF8(outcome.Row.Model, maxNameBytes))
	g.span.SetAttributes(outcome.buildAttributes(g.batchID)...)
	if outcome.ErrorType != "" {
		SetSpanError(g.span, outcome.ErrorType)
	}
	g.span.End()
}
