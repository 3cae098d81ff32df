package telemetry

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"golang.org/x/time/rate"
)

// signal is a telemetry signal, as spelled in the OTEL_* variables.
type signal string

const (
	signalTraces  signal = "TRACES"
	signalMetrics signal = "METRICS"
)

type protocol string

const (
	protocolNone protocol = ""
	protocolHTTP protocol = "http/protobuf"
	protocolGRPC protocol = "grpc"
)

// selectProtocol returns the export protocol of s from the environment. It returns
// protocolNone unless an endpoint or an exporter is set, whereas the specification defaults to
// localhost. As the specification requires, it logs and ignores an unsupported value.
func selectProtocol(s signal, log *slog.Logger) protocol {
	if getEnv("OTEL_SDK_DISABLED") == "true" {
		return protocolNone
	}
	supportedExporters := []string{"otlp", "none"}
	if s == signalMetrics {
		supportedExporters = append(supportedExporters, "prometheus")
	}
	exporters := readEnumVariable("OTEL_"+string(s)+"_EXPORTER", supportedExporters, log)
	prefix := "OTEL_EXPORTER_OTLP_" + string(s)
	hasEndpoint := getEnv(prefix+"_ENDPOINT")+getEnv("OTEL_EXPORTER_OTLP_ENDPOINT") != ""
	if !slices.Contains(exporters, "otlp") && (len(exporters) > 0 || !hasEndpoint) {
		return protocolNone
	}
	for _, variable := range []string{prefix + "_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"} {
		if protocols := readEnumVariable(variable, []protocol{protocolHTTP, protocolGRPC}, log); len(protocols) > 0 {
			return protocols[0]
		}
	}
	return protocolHTTP
}

func getEnv(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

// readEnumVariable returns the comma-separated values of the variable name that are in supported, and logs a
// warning for each other value.
func readEnumVariable[T ~string](name string, supported []T, log *slog.Logger) (values []T) {
	for value := range strings.FieldsSeq(strings.ReplaceAll(getEnv(name), ",", " ")) {
		if slices.Contains(supported, T(value)) {
			values = append(values, T(value))
		} else {
			log.Warn("ignoring an unsupported value of "+name, "value", value, "supported", supported)
		}
	}
	return values
}

// exportErrorLogger logs export errors at most once a minute. The SDK would print each one
// through its global handler.
type exportErrorLogger struct {
	log     *slog.Logger
	limiter rate.Sometimes
}

func newExportErrorLogger(log *slog.Logger) *exportErrorLogger {
	return &exportErrorLogger{log: log, limiter: rate.Sometimes{Interval: time.Minute}}
}

func (l *exportErrorLogger) logError(err error) {
	if err == nil {
		return
	}
	l.limiter.Do(func() {
		l.log.Warn("export failed: the collector does not take telemetry, which is dropped", "error", err)
	})
}

// metricExporter skips empty exports, and logs errors instead of returning them to the SDK.
type metricExporter struct {
	sdkmetric.Exporter
	errorLogger *exportErrorLogger
}

func newMetricExporter(
	ctx context.Context,
	exportProtocol protocol,
	errorLogger *exportErrorLogger,
) (exporter metricExporter, err error) {
	exporter.errorLogger = errorLogger
	if exportProtocol == protocolGRPC {
		exporter.Exporter, err = otlpmetricgrpc.New(ctx)
	} else {
		exporter.Exporter, err = otlpmetrichttp.New(ctx)
	}
	return exporter, err
}

func (e metricExporter) Export(ctx context.Context, metrics *metricdata.ResourceMetrics) error {
	if len(metrics.ScopeMetrics) > 0 {
		e.errorLogger.logError(e.Exporter.Export(ctx, metrics))
	}
	return nil
}
