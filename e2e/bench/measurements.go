package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A measurement is one value from one trial. Its name ends with its unit.
type measurement struct {
	name string
	// baseline is the same measurement for a bare net/http loop, or 0 if there is none.
	value, baseline float64
}

func (t *trial) report(name string, value float64) { t.reportWithBaseline(name, value, 0) }

func (t *trial) reportWithBaseline(name string, value, baseline float64) {
	t.measurements = append(t.measurements, measurement{name: name, value: value, baseline: baseline})
}

func toMillis(d time.Duration) float64 { return d.Seconds() * 1000 }

func perSecond(n int, d time.Duration) float64 { return float64(n) / d.Seconds() }

func printLine(workload, name, value, spread, baseline, ratio string) {
	line := fmt.Sprintf("%-20s %-38s %8s %17s %9s %6s", workload, name, value, spread, baseline, ratio)
	fmt.Println(strings.TrimRight(line, " "))
}

func printHeading() { printLine("workload", "measurement", "median", "range", "bare loop", "ratio") }

// printMeasurements prints one line for each name, in the order first reported.
func printMeasurements(workload string, measurements []measurement) {
	var names []string
	values := map[string][]float64{}
	baselines := map[string][]float64{}
	for _, f := range measurements {
		if values[f.name] == nil {
			names = append(names, f.name)
		}
		values[f.name] = append(values[f.name], f.value)
		baselines[f.name] = append(baselines[f.name], f.baseline)
	}
	for _, name := range names {
		value := median(values[name])
		spread := formatNumber(slices.Min(values[name])) + "-" + formatNumber(slices.Max(values[name]))
		if baseline := median(baselines[name]); baseline > 0 {
			printLine(workload, name, formatNumber(value), spread, formatNumber(baseline), formatNumber(value/baseline))
		} else {
			printLine(workload, name, formatNumber(value), spread, "", "")
		}
		workload = ""
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func formatNumber(value float64) string {
	decimals := 2
	switch {
	case value >= 100:
		decimals = 0
	case value >= 10:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}
