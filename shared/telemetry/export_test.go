package telemetry

import (
	"log/slog"
	"os"
	"strings"
	"testing"
)

func TestEnvironmentSelectsProtocol(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://collector.test "
	for variables, expected := range map[string]string{
		"": "|",
		"SERVICE_NAME=x EXPORTER_OTLP_PROTOCOL=grpc": "|",
		endpoint:                                 "http/protobuf|http/protobuf",
		endpoint + "SDK_DISABLED=TRUE":           "|",
		endpoint + "TRACES_EXPORTER=none":        "|http/protobuf",
		endpoint + "METRICS_EXPORTER=prometheus": "http/protobuf|",
		endpoint + "EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_METRICS_PROTOCOL=http/protobuf": "grpc|http/protobuf",
		"EXPORTER_OTLP_TRACES_ENDPOINT=http://collector.test":                                 "http/protobuf|",

		"METRICS_EXPORTER=prometheus,otlp": "|http/protobuf",

		"TRACES_EXPORTER=console":                         "warning |",
		"TRACES_EXPORTER=console,otlp":                    "warning http/protobuf|",
		endpoint + "METRICS_EXPORTER=console":             "http/protobuf|warning http/protobuf",
		"TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=udp": "warning http/protobuf|",
	} {
		t.Run(variables, func(t *testing.T) {
			for _, inherited := range os.Environ() {
				if name, _, _ := strings.Cut(inherited, "="); strings.HasPrefix(name, "OTEL_") {
					t.Setenv(name, "")
				}
			}
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv("OTEL_"+name, value)
			}
			describeProtocol := func(s signal) string {
				var log strings.Builder
				selected := selectProtocol(s, slog.New(slog.NewTextHandler(&log, nil)))
				if strings.Contains(log.String(), "unsupported value of OTEL_") {
					return "warning " + string(selected)
				}
				return string(selected)
			}
			if actual := describeProtocol(signalTraces) + "|" + describeProtocol(signalMetrics); actual != expected {
				t.Errorf("got %s, expected %s", actual, expected)
			}
		})
	}
}
