package harness

import (
	"slices"
	"strconv"
	"strings"
)

// Metrics is a page in Prometheus's text format.
type Metrics string

// Metrics scrapes /metrics, without a key.
func (c *Client) Metrics() Metrics {
	c.t.Helper()
	return Metrics(c.As("").Get("/metrics"))
}

// Series returns the lines of the metric name that contain all of labels.
func (m Metrics) Series(name string, labels ...string) (lines []string) {
	for line := range strings.Lines(string(m)) {
		rest, found := strings.CutPrefix(line, name)
		if found && strings.IndexAny(rest, "{ ") == 0 &&
			!slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(rest, label) }) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

// Sum returns the sum of the values of Series.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for _, line := range m.Series(name, labels...) {
		value, _ := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
		sum += value
	}
	return sum
}
