package loadsignal

import (
	"bytes"
	"strconv"
	"time"
)

// A metricRole is what a metric contributes to a Load.
type metricRole int

const (
	roleRunning metricRole = iota
	roleWaiting
	roleTokenUsage
	roleProgress
	rolePromptTokens
	roleCachedTokens
	roleCount
)

var metricRoles = map[string]metricRole{
	"vllm:num_requests_running":       roleRunning,
	"vllm:num_requests_waiting":       roleWaiting,
	"vllm:kv_cache_usage_perc":        roleTokenUsage,
	"vllm:generation_tokens_total":    roleProgress,
	"vllm:prefix_cache_queries_total": rolePromptTokens,
	"vllm:prefix_cache_hits_total":    roleCachedTokens,
	"sglang:num_running_reqs":         roleRunning,
	"sglang:num_queue_reqs":           roleWaiting,
	"sglang:token_usage":              roleTokenUsage,
	"llamacpp:requests_processing":    roleRunning,
	"llamacpp:requests_deferred":      roleWaiting,
	"llamacpp:n_decode_total":         roleProgress,
}

const (
	// stepLag is for gauges that are updated with the outputs of each step.
	stepLag = 50 * time.Millisecond
	// sglangMetricsLag covers the 40 decoding steps between SGLang's updates of its gauges.
	sglangMetricsLag = time.Second
)

// parseMetrics parses Prometheus's text format, and sums each metric over its labels. vLLM's response has hundreds of
// histogram lines, which a full parser would decode at each poll; this one skips them by name.
func parseMetrics(body []byte) (load Load, ok bool) {
	var (
		totals  [roleCount]float64
		isFound [roleCount]bool
	)
	load.Lag = stepLag
	for line := range bytes.Lines(body) {
		nameEnd := bytes.IndexAny(line, "{ \t")
		if nameEnd < 0 {
			continue
		}
		role, isKnown := metricRoles[string(line[:nameEnd])]
		if !isKnown {
			continue
		}
		fields := bytes.Fields(line[max(nameEnd, bytes.LastIndexByte(line, '}')+1):]) // the value, and a timestamp
		if len(fields) == 0 {
			return Load{}, false
		}
		value, err := strconv.ParseFloat(string(fields[0]), 64)
		if err != nil {
			return Load{}, false
		}
		if role == roleTokenUsage {
			totals[role] = max(totals[role], value)
		} else {
			totals[role] += value
		}
		isFound[role] = true
		if bytes.HasPrefix(line, []byte("sglang:")) {
			load.Lag = sglangMetricsLag
		}
	}
	load.Running = toCount(totals[roleRunning])
	load.Waiting = toCount(totals[roleWaiting])
	load.TokenUsage = totals[roleTokenUsage]
	load.Progress = totals[roleProgress]
	load.PromptTokens = totals[rolePromptTokens]
	load.CachedTokens = totals[roleCachedTokens]
	return load, isFound[roleRunning] && isFound[roleWaiting]
}
