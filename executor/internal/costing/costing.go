// Package costing estimates the usage of a call: its worst case beforehand, and afterwards what the upstream did not
// report.
package costing

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
)

const (
	// These replace the output limit of a request that has none: in its worst case, and for a call with no response.
	maxUnlimitedOutputTokens     = 16_384
	assumedUnlimitedOutputTokens = 4096
	// inputSafetyFactor covers text with more tokens per byte than usual, such as digits.
	inputSafetyFactor = 2

	maxOutputLimit = 1 << 20
	maxChoiceCount = 128
)

// outputLimit is the most that a request can generate.
type outputLimit struct {
	tokensPerChoice int64 // 0 if the request sets no limit
	choiceCount     int64 // 0 if the endpoint generates nothing
}

// readOutputLimit returns the highest limit that a request body or its extra_body sets.
func readOutputLimit(endpointPath string, bodies ...[]byte) (limit outputLimit) {
	if endpointPath == endpoint.Embeddings || endpointPath == endpoint.Moderations {
		return limit
	}
	var choiceCount, promptCount int64 = 1, 1
	for _, body := range bodies {
		gjson.ParseBytes(body).ForEach(func(name, value gjson.Result) bool {
			switch name.Str {
			case "max_tokens", "max_completion_tokens", "max_output_tokens":
				limit.tokensPerChoice = max(limit.tokensPerChoice, min(value.Int(), maxOutputLimit))
			case "n", "best_of":
				choiceCount = max(choiceCount, min(value.Int(), maxChoiceCount))
			case "prompt":
				if value.IsArray() && value.Get("0").Type != gjson.Number {
					promptCount = max(value.Get("#").Int(), 1)
				}
			}
			return true
		})
	}
	limit.choiceCount = choiceCount * promptCount
	return limit
}

func (l outputLimit) countTokens(tokensIfUnlimited int64) int64 {
	return l.choiceCount * cmp.Or(l.tokensPerChoice, tokensIfUnlimited)
}

// EstimateMaxCost returns the worst case of one call at price, which may be nil. extraBody may be empty.
func EstimateMaxCost(price *config.Price, endpointPath string, body, extraBody []byte) batch.Money {
	usage := batch.Usage{
		Input:  inputSafetyFactor * (countInputTokens(body) + countInputTokens(extraBody)),
		Output: readOutputLimit(endpointPath, body, extraBody).countTokens(maxUnlimitedOutputTokens),
	}
	usage.Input += countReferencedTokens(body) + countReferencedTokens(extraBody)
	return price.MaxCost(usage, body, extraBody)
}

// EstimateUnlimitedOutputCost returns the cost of the output that a server may generate if it ignores a request's
// limit, or leaves reasoning out of it.
func EstimateUnlimitedOutputCost(price *config.Price, endpointPath string) batch.Money {
	return price.Cost(batch.Usage{Output: readOutputLimit(endpointPath).countTokens(maxUnlimitedOutputTokens)})
}

// EstimateResponseUsage returns the counts that a 2xx response does not report, as judged by its text.
func EstimateResponseUsage(outcome *upstream.Outcome, endpointPath string, body []byte) (usage batch.Usage) {
	if outcome.Response.Status/100 != 2 || outcome.IsUsageShare {
		return usage
	}
	if outcome.Usage.Input == 0 {
		usage.Input = countBilledInputTokens(endpointPath, body)
	}
	if outcome.Usage.Output > 0 {
		return usage
	}
	if limit := readOutputLimit(endpointPath, body); limit.choiceCount > 0 {
		usage.Output = countOutputTokens(gjson.ParseBytes(outcome.Response.Body))
		if outcome.Incomplete == batch.IncompleteTruncated {
			usage.Output = max(usage.Output, limit.tokensPerChoice) // hidden reasoning may have used it all
		}
	}
	return usage
}

// EstimateUnansweredUsage returns the usage of the requests of outcome that got no response. The upstream may have
// finished each, so each counts with its output limit.
func EstimateUnansweredUsage(outcome *upstream.Outcome, endpointPath string, body []byte) batch.Usage {
	if outcome.UnansweredCount == 0 {
		return batch.Usage{}
	}
	requestCount := int64(outcome.UnansweredCount)
	usage := batch.Usage{
		Input:  requestCount * countBilledInputTokens(endpointPath, body),
		Output: requestCount * readOutputLimit(endpointPath, body).countTokens(assumedUnlimitedOutputTokens),
	}
	if outcome.Response.Status == 0 { // a stream may have reported some usage before it was cut
		usage.Input = max(usage.Input-outcome.Usage.Input, 0)
		usage.Output = max(usage.Output-outcome.Usage.Output, 0)
	}
	return usage
}
