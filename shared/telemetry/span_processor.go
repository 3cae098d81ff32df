package telemetry

import (
	"context"
	"fmt"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// The SDK bounds its queue and its requests by span count. A span with recorded content is
// ten times the size of one without, so these bounds are in bytes, by estimateSpanBytes.
const (
	maxQueuedBytes  = 32 << 20
	maxRequestBytes = 2 << 20 // a gRPC server accepts 4 MiB by default

	minSpanBytes   = 1 << 10
	attributeBytes = 64 // without the text of a string value
	eventBytes     = 512
)

// spanStats is shared by a spanProcessor and its spanExporter.
type spanStats struct {
	endedCount    atomic.Int64
	exportedCount atomic.Int64
	queuedBytes   atomic.Int64 // of the spans that are queued or being exported
}

// spanProcessor is the SDK's batch processor for all services of a process. It drops a span
// that would exceed maxQueuedBytes, so no caller waits for the collector.
type spanProcessor struct {
	sdktrace.SpanProcessor
	stats *spanStats
}

func newSpanProcessor(exporter sdktrace.SpanExporter, errorLogger *exportErrorLogger) *spanProcessor {
	stats := &spanStats{}
	batcher := sdktrace.NewBatchSpanProcessor(
		spanExporter{SpanExporter: exporter, stats: stats, errorLogger: errorLogger},
		// With this size the SDK drops no span, which would stay in queuedBytes.
		sdktrace.WithMaxQueueSize(maxQueuedBytes/minSpanBytes),
	)
	return &spanProcessor{SpanProcessor: batcher, stats: stats}
}

// OnEnd implements sdktrace.SpanProcessor.
func (p *spanProcessor) OnEnd(span sdktrace.ReadOnlySpan) {
	if !span.SpanContext().IsSampled() {
		return
	}
	p.stats.endedCount.Add(1)
	spanBytes := estimateSpanBytes(span)
	if p.stats.queuedBytes.Add(spanBytes) > maxQueuedBytes {
		p.stats.queuedBytes.Add(-spanBytes)
		return
	}
	p.SpanProcessor.OnEnd(span)
}

func (p *spanProcessor) observeCounts(observe Observer) {
	observe(SpansEnded, float64(p.stats.endedCount.Load()))
	observe(SpansExported, float64(p.stats.exportedCount.Load()))
}

// estimateSpanBytes approximates the memory of span, which exceeds its encoded size.
func estimateSpanBytes(span sdktrace.ReadOnlySpan) int64 {
	byteCount := minSpanBytes + eventBytes*len(span.Events())
	for _, pair := range span.Attributes() {
		byteCount += attributeBytes
		if pair.Value.Type() == attribute.STRING {
			byteCount += len(pair.Value.AsString())
		}
	}
	return int64(byteCount)
}

func newOTLPSpanExporter(ctx context.Context, exportProtocol protocol) (exporter sdktrace.SpanExporter, err error) {
	if exportProtocol == protocolGRPC {
		exporter, err = otlptracegrpc.New(ctx)
	} else {
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("create the %s span exporter: %w", exportProtocol, err)
	}
	return exporter, nil
}

// spanExporter splits each batch into requests of about maxRequestBytes, and counts their spans.
type spanExporter struct {
	sdktrace.SpanExporter
	stats       *spanStats
	errorLogger *exportErrorLogger
}

// ExportSpans logs errors and returns nil, because the SDK passes errors to its global handler.
func (e spanExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	start := 0
	var requestBytes int64
	for i, span := range spans {
		requestBytes += estimateSpanBytes(span)
		if requestBytes < maxRequestBytes && i < len(spans)-1 {
			continue
		}
		request := spans[start : i+1]
		err := e.SpanExporter.ExportSpans(ctx, request)
		e.errorLogger.logError(err)
		if err == nil {
			e.stats.exportedCount.Add(int64(len(request)))
		}
		e.stats.queuedBytes.Add(-requestBytes)
		start = i + 1
		requestBytes = 0
	}
	return nil
}
