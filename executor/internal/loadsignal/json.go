package loadsignal

import (
	"time"

	"github.com/tidwall/gjson"
)

// sglangLag covers the 15 decoding steps between SGLang's snapshots of its load.
const sglangLag = 500 * time.Millisecond

// parseSlots parses llama.cpp's /slots.
func parseSlots(body []byte) (load Load, ok bool) {
	slots := gjson.ParseBytes(body)
	if !gjson.ValidBytes(body) || !slots.IsArray() {
		return Load{}, false
	}
	load.HasSlots = true
	for _, slot := range slots.ForEach {
		isProcessing := slot.Get("is_processing")
		if !isProcessing.IsBool() {
			return Load{}, false
		}
		load.Capacity++
		if isProcessing.Bool() {
			load.Running++
		}
		taskID := slot.Get("id_task").Int()
		load.LastTaskID = max(load.LastTaskID, taskID)
		load.Progress += max(float64(taskID), 0) + slot.Get("next_token.0.n_decoded").Num
	}
	return load, load.Capacity > 0
}

// parseLoads parses SGLang's /v1/loads, which has an entry for each data-parallel rank.
func parseLoads(body []byte) (load Load, ok bool) {
	ranks := gjson.GetBytes(body, "loads")
	if !gjson.ValidBytes(body) || !ranks.IsArray() {
		return Load{}, false
	}
	var running, waiting, capacity float64
	for _, rank := range ranks.ForEach {
		rankRunning := rank.Get("num_running_reqs")
		rankWaiting := rank.Get("num_waiting_reqs")
		if rankRunning.Type != gjson.Number || rankWaiting.Type != gjson.Number {
			return Load{}, false
		}
		ok = true
		running += rankRunning.Num
		waiting += rankWaiting.Num
		capacity += rank.Get("max_running_requests").Num
		load.TokenUsage = max(load.TokenUsage, rank.Get("token_usage").Num)
		load.Progress += rank.Get("num_used_tokens").Num + rank.Get("gen_throughput").Num
	}
	load.Running = toCount(running)
	load.Waiting = toCount(waiting)
	load.Capacity = toCount(capacity)
	load.Lag = sglangLag
	return load, ok
}
