package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// fakeExporter blocks until unblocked is closed, and then returns err.
type fakeExporter struct {
	unblocked    chan struct{}
	err          error
	maxSpanCount int // in one request
}

func (e *fakeExporter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	<-e.unblocked
	e.maxSpanCount = max(e.maxSpanCount, len(spans))
	return e.err
}

func (*fakeExporter) Shutdown(context.Context) error { return nil }

// exportAfterStall ends spanCount spans with contentBytes each while exporter is blocked, and then flushes.
func exportAfterStall(t *testing.T, exporter *fakeExporter, spanCount, contentBytes int) (stats *spanStats) {
	synctest.Test(t, func(t *testing.T) {
		exporter.unblocked = make(chan struct{})
		processor := newSpanProcessor(exporter, newExportErrorLogger(slog.New(slog.DiscardHandler)))
		service := newTracedService(processor)
		content := trace.WithAttributes(attribute.String("content", strings.Repeat("x", contentBytes)))
		for range spanCount {
			_, span := service.StartSpan(t.Context(), "span", content)
			span.End()
		}
		close(exporter.unblocked)
		if err := processor.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		stats = processor.stats
	})
	if stats.endedCount.Load() != int64(spanCount) || stats.queuedBytes.Load() != 0 {
		t.Errorf("%d spans ended and %d bytes are queued, expected %d and 0",
			stats.endedCount.Load(), stats.queuedBytes.Load(), spanCount)
	}
	return stats
}

func TestQueueAndRequestsAreBoundedInBytes(t *testing.T) {
	const contentBytes = 2 * maxContentBytes
	exporter := &fakeExporter{}
	exportedBytes := exportAfterStall(t, exporter, 3000, contentBytes).exportedCount.Load() * contentBytes
	if exportedBytes > maxQueuedBytes || exportedBytes < maxQueuedBytes*9/10 {
		t.Errorf("%d bytes of content were queued, expected just under %d", exportedBytes, maxQueuedBytes)
	}
	if requestBytes := exporter.maxSpanCount * contentBytes; requestBytes >= 4<<20 {
		t.Errorf("a request has %d bytes of content, expected less than gRPC's 4 MiB", requestBytes)
	}
}

func TestBurstOfSmallSpansIsNotDropped(t *testing.T) {
	const spanCount = 3 * sdktrace.DefaultMaxQueueSize
	if count := exportAfterStall(t, &fakeExporter{}, spanCount, 0).exportedCount.Load(); count != spanCount {
		t.Errorf("%d spans were exported, expected %d", count, spanCount)
	}
}

func TestRejectedSpansDoNotCountAsExported(t *testing.T) {
	exporter := &fakeExporter{err: errors.New("rejected")}
	if count := exportAfterStall(t, exporter, 10, 0).exportedCount.Load(); count != 0 {
		t.Errorf("%d spans were exported, expected 0", count)
	}
}
