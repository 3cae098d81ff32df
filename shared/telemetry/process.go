// Package telemetry gives each service its traces, metrics and log context.
//
// The standard OTEL_* variables configure it, and by default it exports nothing. It sets none
// of OpenTelemetry's globals, which belong to the program that embeds Barge.
package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
)

const (
	scopeName = "github.com/barge/barge"
	// flushTimeout bounds the delay that an unresponsive collector adds to a shutdown.
	flushTimeout = 2 * time.Second
)

// Process holds the telemetry state that the services of one process share.
type Process struct {
	// ProcessService records what belongs to no service, such as free disk space.
	ProcessService Service

	serviceName     string
	resource        *resource.Resource
	registry        *prometheus.Registry // nil unless the process serves Metrics
	errorLogger     *exportErrorLogger
	spans           *spanProcessor // nil unless traces are exported
	metricsProtocol protocol
	shutdownFuncs   []func(context.Context) error
}

// Start configures telemetry from the environment, without waiting for the collector.
// isScraped is true if the process serves Metrics.
func Start(ctx context.Context, log *slog.Logger, isScraped bool) (p *Process, err error) {
	p = &Process{errorLogger: newExportErrorLogger(log), metricsProtocol: selectProtocol(signalMetrics, log)}
	tracesProtocol := selectProtocol(signalTraces, log)
	p.resource, err = resource.New(
		ctx,
		resource.WithAttributes(semconv.ServiceInstanceID(rand.Text())),
		resource.WithHost(),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv(),
	)
	if err != nil { // p.resource has the valid attributes
		log.Warn("ignoring malformed resource attributes", "error", err)
	}
	name, _ := p.resource.Set().Value(semconv.ServiceNameKey)
	p.serviceName = cmp.Or(name.AsString(), "barge")
	if isScraped {
		p.registry = prometheus.NewRegistry()
		p.registry.MustRegister(
			collectors.NewGoCollector(),
			collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		)
	}
	p.ProcessService, err = p.newNamedService(ctx, p.serviceName)
	if err != nil || tracesProtocol == protocolNone {
		return p, err
	}
	exporter, err := newOTLPSpanExporter(ctx, tracesProtocol)
	if err != nil {
		return p, err
	}
	p.spans = newSpanProcessor(exporter, p.errorLogger)
	p.shutdownFuncs = append(p.shutdownFuncs, p.spans.Shutdown)
	p.ProcessService.Observe(p.spans.observeCounts, SpansEnded, SpansExported)
	return p, nil
}

// NewService returns the telemetry of one service, under a name such as barge-ingest.
func (p *Process) NewService(ctx context.Context, service string) (Service, error) {
	return p.newNamedService(ctx, p.serviceName+"-"+service)
}

func (p *Process) newNamedService(ctx context.Context, name string) (s Service, err error) {
	serviceResource := resource.NewSchemaless(append(p.resource.Attributes(), semconv.ServiceName(name))...)
	if p.spans != nil {
		provider := sdktrace.NewTracerProvider(sdktrace.WithResource(serviceResource), sdktrace.WithSpanProcessor(p.spans))
		s.tracer = provider.Tracer(scopeName)
	}
	var readers []sdkmetric.Option
	if p.registry != nil {
		reader, err := otelprometheus.New(
			otelprometheus.WithRegisterer(p.registry),
			otelprometheus.WithoutScopeInfo(),
			otelprometheus.WithoutTargetInfo(),
			otelprometheus.WithResourceAsConstantLabels(attribute.NewAllowKeysFilter(semconv.ServiceNameKey)),
		)
		if err != nil {
			return s, err
		}
		readers = append(readers, sdkmetric.WithReader(reader))
	}
	if p.metricsProtocol != protocolNone {
		exporter, err := newMetricExporter(ctx, p.metricsProtocol, p.errorLogger)
		if err != nil {
			return s, fmt.Errorf("create the %s metric exporter: %w", p.metricsProtocol, err)
		}
		readers = append(readers, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	if len(readers) > 0 {
		provider := sdkmetric.NewMeterProvider(append(readers, sdkmetric.WithResource(serviceResource))...)
		s.meter = provider.Meter(scopeName)
		p.shutdownFuncs = append(p.shutdownFuncs, provider.Shutdown)
	}
	return s, nil
}

// Metrics serves every service's metrics to Prometheus.
func (p *Process) Metrics() http.Handler {
	return promhttp.HandlerFor(p.registry, promhttp.HandlerOpts{})
}

// Stop exports the queued spans and the metrics, waiting at most flushTimeout.
func (p *Process) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var group sync.WaitGroup
	for _, shutdown := range p.shutdownFuncs {
		group.Go(func() { p.errorLogger.logError(shutdown(ctx)) })
	}
	group.Wait()
}
