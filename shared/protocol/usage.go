package protocol

import (
	"bytes"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
)

// maxPlausibleTokens is far above what any model reads or writes in one call.
const maxPlausibleTokens = 100_000_000

// UsageReport is what the usage object of a response reports.
type UsageReport struct {
	// Usage is zero if the input or output count is negative or implausibly large.
	batch.Usage
	Tier batch.Tier
	// HasWriteLifetimes reports whether the object divides its cache writes by lifetime.
	HasWriteLifetimes bool
}

// ReadUsage parses the usage object of any endpoint in any dialect. A gateway may mix their names.
func ReadUsage(object gjson.Result) (report UsageReport) {
	var prompt, input, total, excludedCacheTokens int64
	isImplausible := false
	readTotal := func(value gjson.Result) int64 {
		isImplausible = isImplausible || value.Float() < 0 || value.Float() > maxPlausibleTokens
		return readCount(value)
	}
	for name, value := range object.ForEach {
		switch name.Str {
		case "prompt_tokens":
			prompt = readTotal(value)
		case "input_tokens":
			input = readTotal(value)
		case "total_tokens":
			total = readCount(value)
		case "completion_tokens", "output_tokens":
			report.Output = max(report.Output, readTotal(value))
		case "cache_read_input_tokens", "cache_creation_input_tokens":
			excludedCacheTokens += readCount(value)
			report.addDetail(name.Str, value)
		case "speed":
			if value.Str == "fast" {
				report.Tier = batch.TierPriority
			}
		default:
			report.addDetail(name.Str, value)
		}
	}
	if isImplausible {
		return UsageReport{}
	}
	report.Input = prompt
	if prompt == 0 { // Anthropic's input_tokens excludes the tokens that were read from or written to its cache
		report.Input = input + excludedCacheTokens
	}
	if report.Input == 0 {
		report.Input = max(total-report.Output, 0)
	}
	if thinkingTokens := total - report.Input - report.Output; thinkingTokens > 0 { // as Gemini and xAI report them
		report.Output += thinkingTokens
		report.Reasoning = max(report.Reasoning, thinkingTokens)
	}
	report.Reasoning = min(report.Reasoning, report.Output)
	report.Cached = min(report.Cached, report.Input)
	report.CacheWrite = min(report.CacheWrite, report.Input-report.Cached)
	report.CacheWrite1h = min(report.CacheWrite1h, report.CacheWrite)
	return report
}

// readCount returns 0 for a negative or implausibly large count.
func readCount(value gjson.Result) int64 {
	if count := value.Float(); count > 0 && count <= maxPlausibleTokens {
		return int64(count)
	}
	return 0
}

// addDetail reads a member that divides the input or output count.
func (r *UsageReport) addDetail(name string, value gjson.Result) {
	switch name {
	case "prompt_tokens_details", "input_tokens_details", "completion_tokens_details", "output_tokens_details",
		"cache_creation", "cache_write_tokens_details", "cache_creation_token_details":
		for innerName, innerValue := range value.ForEach {
			r.addDetail(innerName.Str, innerValue)
		}
	case "cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens":
		r.Cached = max(r.Cached, readCount(value))
	case "cache_write_tokens", "cache_creation_input_tokens":
		r.CacheWrite = max(r.CacheWrite, readCount(value))
	case "ephemeral_1h_input_tokens", "ttl_12h_tokens":
		r.CacheWrite1h = max(r.CacheWrite1h, readCount(value))
		r.HasWriteLifetimes = true
	case "reasoning_tokens", "thinking_tokens":
		r.Reasoning = max(r.Reasoning, readCount(value))
	}
}

// ParseTier returns the tier that a top-level service_tier names, in a request or a response.
func ParseTier(name string) batch.Tier {
	switch name {
	case "flex":
		return batch.TierFlex
	case "priority", "fast":
		return batch.TierPriority
	default:
		return batch.TierStandard
	}
}

// RequestsPriority reports whether a request body selects batch.TierPriority.
func RequestsPriority(body []byte) bool {
	if !bytes.Contains(body, []byte(`"priority"`)) && !bytes.Contains(body, []byte(`"fast"`)) {
		return false
	}
	return ParseTier(gjson.GetBytes(body, "service_tier").Str) == batch.TierPriority ||
		gjson.GetBytes(body, "speed").Str == "fast"
}

// RequestsLongCacheLifetime reports whether a request body may have a cache marker with Anthropic's lifetime of 1 hour
// or OpenAI's of 12. Text cannot match, since its quotes are escaped.
func RequestsLongCacheLifetime(body []byte) bool {
	return bytes.Contains(body, []byte(`"ttl"`)) &&
		(bytes.Contains(body, []byte(`"1h"`)) || bytes.Contains(body, []byte(`"12h"`)))
}
