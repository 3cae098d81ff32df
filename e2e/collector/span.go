package collector

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
)

// Span is a span with its ids in hex and its values as text.
type Span struct {
	Name, Service         string
	Kind                  trace.Span_SpanKind
	TraceID, ID, ParentID string
	TraceState            string
	Links                 []string // the ids of spans
	Resource, Attributes  map[string]string
	Events                []map[string]string
	Failed                bool
	Message               string
	Start, End            time.Time
}

func newSpan(resource map[string]string, source *trace.Span) Span {
	span := Span{
		Name:       source.GetName(),
		Service:    resource["service.name"],
		Kind:       source.GetKind(),
		TraceState: source.GetTraceState(),
		TraceID:    hex.EncodeToString(source.GetTraceId()),
		ID:         hex.EncodeToString(source.GetSpanId()),
		ParentID:   hex.EncodeToString(source.GetParentSpanId()),
		Resource:   resource,
		Attributes: flattenAttributes(source.GetAttributes()),
		Failed:     source.GetStatus().GetCode() == trace.Status_STATUS_CODE_ERROR,
		Message:    source.GetStatus().GetMessage(),
		Start:      time.Unix(0, int64(source.GetStartTimeUnixNano())),
		End:        time.Unix(0, int64(source.GetEndTimeUnixNano())),
	}
	for _, link := range source.GetLinks() {
		span.Links = append(span.Links, hex.EncodeToString(link.GetSpanId()))
	}
	for _, event := range source.GetEvents() {
		span.Events = append(span.Events, flattenAttributes(event.GetAttributes()))
	}
	return span
}

func flattenAttributes(attributes []*common.KeyValue) map[string]string {
	flat := map[string]string{}
	for _, attribute := range attributes {
		flat[attribute.GetKey()] = formatValue(attribute.GetValue())
	}
	return flat
}

func formatValue(value *common.AnyValue) string {
	switch typed := value.GetValue().(type) {
	case *common.AnyValue_IntValue:
		return strconv.FormatInt(typed.IntValue, 10)
	case *common.AnyValue_DoubleValue:
		return strconv.FormatFloat(typed.DoubleValue, 'f', -1, 64)
	case *common.AnyValue_BoolValue:
		return strconv.FormatBool(typed.BoolValue)
	case *common.AnyValue_ArrayValue:
		var items []string
		for _, item := range typed.ArrayValue.GetValues() {
			items = append(items, formatValue(item))
		}
		return "[" + strings.Join(items, " ") + "]"
	default:
		return value.GetStringValue()
	}
}
