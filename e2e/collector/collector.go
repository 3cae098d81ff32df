// Package collector is an OTLP receiver, over HTTP and gRPC, for the tests and
// the benchmark.
package collector

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/barge/barge/e2e/harness"
)

// Collector stores the spans and metric names that it receives.
type Collector struct {
	// HTTP and GRPC are values for OTEL_EXPORTER_OTLP_ENDPOINT.
	HTTP, GRPC string

	mu              sync.Mutex
	spans           []Span
	serviceByMetric map[string]string
	authorization   string
}

// Start listens on loopback until the test ends.
func Start(t harness.T) *Collector {
	t.Helper()
	c := &Collector{serviceByMetric: map[string]string{}}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/traces", newHTTPHandler(traceServer{Collector: c}.Export))
	mux.Handle("POST /v1/metrics", newHTTPHandler(metricsServer{Collector: c}.Export))
	httpServer := httptest.NewServer(mux)
	t.Cleanup(httpServer.Close)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("%v", err)
	}
	grpcServer := grpc.NewServer()
	traceservice.RegisterTraceServiceServer(grpcServer, traceServer{Collector: c})
	metricservice.RegisterMetricsServiceServer(grpcServer, metricsServer{Collector: c})
	go grpcServer.Serve(listener) //nolint:errcheck // it only returns once stopped
	t.Cleanup(grpcServer.Stop)
	c.HTTP = httpServer.URL
	c.GRPC = "http://" + listener.Addr().String()
	return c
}

type message[T any] interface {
	*T
	proto.Message
}

func newHTTPHandler[T, Reply any, Request message[T]](
	export func(context.Context, Request) (Reply, error),
) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := Request(new(T))
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = proto.Unmarshal(body, request)
		}
		if err == nil {
			_, err = export(
				metadata.NewIncomingContext(r.Context(), metadata.Pairs("authorization", r.Header.Get("Authorization"))),
				request,
			)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}
}

type traceServer struct {
	traceservice.UnimplementedTraceServiceServer
	*Collector
}

func (c traceServer) Export(
	ctx context.Context,
	request *traceservice.ExportTraceServiceRequest,
) (*traceservice.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, value := range metadata.ValueFromIncomingContext(ctx, "authorization") {
		c.authorization = value
	}
	for _, group := range request.GetResourceSpans() {
		resource := flattenAttributes(group.GetResource().GetAttributes())
		for _, scope := range group.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				c.spans = append(c.spans, newSpan(resource, span))
			}
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

type metricsServer struct {
	metricservice.UnimplementedMetricsServiceServer
	*Collector
}

func (c metricsServer) Export(
	_ context.Context,
	request *metricservice.ExportMetricsServiceRequest,
) (*metricservice.ExportMetricsServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, group := range request.GetResourceMetrics() {
		for _, scope := range group.GetScopeMetrics() {
			for _, metric := range scope.GetMetrics() {
				c.serviceByMetric[metric.GetName()] = flattenAttributes(group.GetResource().GetAttributes())["service.name"]
			}
		}
	}
	return &metricservice.ExportMetricsServiceResponse{}, nil
}

// Spans returns the spans received so far.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// MetricSender returns the service that last sent a metric, or "".
func (c *Collector) MetricSender(metric string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.serviceByMetric[metric]
}

// Authorization returns the Authorization header of the last span export.
func (c *Collector) Authorization() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.authorization
}
