package simulator

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Signal selects the server whose load signal a Replica imitates. Its value is the signal's path.
type Signal string

// The load signals.
const (
	NoSignal Signal = ""
	VLLM     Signal = "/metrics"
	SGLang   Signal = "/v1/loads"
	LlamaCpp Signal = "/slots"
)

func (r *Replica) serveSignal(w http.ResponseWriter, request *http.Request) {
	r.updateEngine(func() { r.pollCount++ })
	if Signal(request.URL.Path) != r.options.Signal {
		http.NotFound(w, request)
		return
	}
	load := r.GetStatistics()
	parameters := r.options.Parameters
	tokenUsage := float64(load.UsedTokens) / float64(parameters.MaxTokens)
	switch r.options.Signal {
	case VLLM:
		writeMetric(w, "gauge", "num_requests_running", float64(load.RunningCount))
		writeMetric(w, "gauge", "num_requests_waiting", float64(load.WaitingCount))
		writeMetric(w, "gauge", "kv_cache_usage_perc", tokenUsage)
		writeMetric(w, "counter", "prefix_cache_queries_total", float64(load.PromptTokens))
		writeMetric(w, "counter", "prefix_cache_hits_total", float64(load.CachedTokens))
		writeMetric(w, "counter", "generation_tokens_total", float64(load.GeneratedTokens))
	case SGLang:
		fmt.Fprintf(w, `{"loads":[{"dp_rank":0,"num_running_reqs":%d,"num_waiting_reqs":%d,"num_used_tokens":%d,`+
			`"token_usage":%g,"max_running_requests":%d}]}`,
			load.RunningCount, load.WaitingCount, load.UsedTokens, tokenUsage, parameters.MaxSequences)
	case LlamaCpp:
		slots := make([]string, parameters.MaxSequences)
		for index := range slots {
			slots[index] = fmt.Sprintf(`{"id":%d,"n_ctx":8192,"is_processing":%t,"id_task":%d}`,
				index, index < load.RunningCount, load.StartedCount-index)
		}
		fmt.Fprint(w, "["+strings.Join(slots, ",")+"]")
	case NoSignal:
	}
}

func writeMetric(w io.Writer, metricType, name string, value float64) {
	fmt.Fprintf(w, "# TYPE vllm:%[1]s %[2]s\nvllm:%[1]s{engine=\"0\",model_name=\"m\"} %[3]g\n", name, metricType, value)
}
