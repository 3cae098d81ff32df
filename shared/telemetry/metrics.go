package telemetry

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
)

// Metric describes an instrument. Errors from creating one are ignored: the SDK returns them
// only for a malformed name, and returns a usable instrument even then.
type Metric struct {
	name, unit, description string
	isCumulative            bool               // Observe registers a counter, not a gauge
	buckets                 exponentialBuckets // only for a Histogram
}

// exponentialBuckets describes count bucket bounds, each factor times the previous one.
type exponentialBuckets struct {
	firstBound, factor float64
	count              int
}

func (s Service) getMeter() metric.Meter {
	if s.meter == nil {
		return noop.Meter{}
	}
	return s.meter
}

// Counter is a monotonic sum.
type Counter struct{ counter metric.Float64Counter }

// Counter returns the service's counter of m.
func (s Service) Counter(m Metric) Counter {
	counter, _ := s.getMeter().Float64Counter(m.name, metric.WithUnit(m.unit), metric.WithDescription(m.description))
	return Counter{counter: counter}
}

// Add adds n to the series with labels. Adding 0 creates the series, so that Prometheus sees
// its first increase.
func (c Counter) Add(n float64, labels ...attribute.KeyValue) {
	c.counter.Add(context.Background(), n, metric.WithAttributes(labels...))
}

// Histogram is a distribution of values.
type Histogram struct{ histogram metric.Float64Histogram }

// Histogram returns the service's histogram of m.
func (s Service) Histogram(m Metric) Histogram {
	bounds := prometheus.ExponentialBuckets(m.buckets.firstBound, m.buckets.factor, m.buckets.count)
	histogram, _ := s.getMeter().Float64Histogram(m.name,
		metric.WithUnit(m.unit), metric.WithDescription(m.description), metric.WithExplicitBucketBoundaries(bounds...))
	return Histogram{histogram: histogram}
}

// With returns a function that records a value under labels. Calling that function does not
// allocate.
func (h Histogram) With(labels ...attribute.KeyValue) func(float64) {
	options := []metric.RecordOption{metric.WithAttributes(labels...)}
	return func(value float64) { h.histogram.Record(context.Background(), value, options...) }
}

// Observer records the current value of one series.
type Observer func(m Metric, value float64, labels ...attribute.KeyValue)

// Observe calls callback at each scrape or export of metrics, until stop is called.
func (s Service) Observe(callback func(Observer), metrics ...Metric) (stop func()) {
	meter := s.getMeter()
	byMetric := map[Metric]metric.Float64Observable{}
	var observables []metric.Observable
	for _, m := range metrics {
		unit := metric.WithUnit(m.unit)
		description := metric.WithDescription(m.description)
		if m.isCumulative {
			byMetric[m], _ = meter.Float64ObservableCounter(m.name, unit, description)
		} else {
			byMetric[m], _ = meter.Float64ObservableGauge(m.name, unit, description)
		}
		observables = append(observables, byMetric[m])
	}
	registration, _ := meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		callback(func(m Metric, value float64, labels ...attribute.KeyValue) {
			observer.ObserveFloat64(byMetric[m], value, metric.WithAttributes(labels...))
		})
		return nil
	}, observables...) // it fails only for another meter's instruments
	return func() { _ = registration.Unregister() }
}

// BoolValue returns 1 if condition is true, and otherwise 0.
func BoolValue(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
