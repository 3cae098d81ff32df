package dispatch

import (
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/telemetry"
)

var suspensionReasons = []batch.WaitReason{
	batch.WaitRateLimited,
	batch.WaitUpstreamDown,
	batch.WaitUpstreamAuth,
	batch.WaitUpstreamBilling,
	batch.WaitStalled,
	batch.WaitInactiveHours,
}

// upstreamMetrics records the metrics of one upstream. It is safe for concurrent use.
type upstreamMetrics struct {
	upstreamLabel, providerLabel attribute.KeyValue
	retries, redeliveries        telemetry.Counter
	controlRequests              telemetry.Counter
	callDuration, callTokens     telemetry.Histogram

	mu        sync.RWMutex
	recorders map[callClass]*callRecorder // cached, so that a call allocates no labels
}

// callClass is the label values of the histograms that vary between calls.
type callClass struct {
	operation string
	kind      upstream.Kind
}

// callRecorder records into the histograms, with the labels of one callClass.
type callRecorder struct {
	recordSeconds, recordInputTokens, recordOutputTokens func(float64)
}

func newUpstreamMetrics(service telemetry.Service, settings *config.Upstream) *upstreamMetrics {
	m := &upstreamMetrics{
		upstreamLabel:   telemetry.LabelUpstream.String(settings.Name),
		providerLabel:   telemetry.GetProviderAttribute(settings),
		retries:         service.Counter(telemetry.Retries),
		redeliveries:    service.Counter(telemetry.Redeliveries),
		controlRequests: service.Counter(telemetry.ControlRequests),
		callDuration:    service.Histogram(telemetry.CallDuration),
		callTokens:      service.Histogram(telemetry.CallTokens),
		recorders:       map[callClass]*callRecorder{},
	}
	m.retries.Add(0, m.upstreamLabel)
	m.redeliveries.Add(0, m.upstreamLabel)
	return m
}

func (m *upstreamMetrics) recordCall(class callClass, duration time.Duration, usage batch.Usage) {
	m.mu.RLock()
	recorder := m.recorders[class]
	m.mu.RUnlock()
	if recorder == nil {
		recorder = m.addRecorder(class)
	}
	recorder.recordSeconds(duration.Seconds())
	if usage.Input > 0 {
		recorder.recordInputTokens(float64(usage.Input))
	}
	if usage.Output > 0 {
		recorder.recordOutputTokens(float64(usage.Output))
	}
}

func (m *upstreamMetrics) countControlRequest(kind upstream.Kind) {
	if kind == upstream.Succeeded {
		m.controlRequests.Add(1, m.upstreamLabel)
	} else {
		m.controlRequests.Add(1, m.upstreamLabel, semconv.ErrorTypeKey.String(kind.ErrorType()))
	}
}

func (m *upstreamMetrics) addRecorder(class callClass) *callRecorder {
	labels := []attribute.KeyValue{m.upstreamLabel, m.providerLabel, semconv.GenAIOperationNameKey.String(class.operation)}
	recorder := &callRecorder{
		recordInputTokens:  m.callTokens.With(append(labels, semconv.GenAITokenTypeInput)...),
		recordOutputTokens: m.callTokens.With(append(labels, semconv.GenAITokenTypeOutput)...),
	}
	if class.kind != upstream.Succeeded {
		labels = append(labels, semconv.ErrorTypeKey.String(class.kind.ErrorType()))
	}
	recorder.recordSeconds = m.callDuration.With(labels...)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recorders[class] = recorder
	return recorder
}

// observeQueues reports the gauges of every upstream.
func (e *Engine) observeQueues(observe telemetry.Observer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	for _, q := range e.queues {
		upstreamLabel := q.client.metrics.upstreamLabel
		suspension := e.getSuspension(q, now)
		observe(telemetry.Limit, float64(q.concurrencyLimit(now)), upstreamLabel)
		observe(telemetry.InFlight, float64(len(q.calls)), upstreamLabel)
		for _, reason := range suspensionReasons {
			value := telemetry.BoolValue(suspension != nil && suspension.Reason == reason)
			observe(telemetry.Suspended, value, upstreamLabel, telemetry.LabelReason.String(string(reason)))
		}
	}
}
