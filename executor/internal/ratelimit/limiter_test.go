package ratelimit

import (
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// countCalls returns how many calls limiter admits within duration, if each ends immediately with
// outcome.
func countCalls(limiter *Limiter, duration time.Duration, estimate int64, outcome upstream.Outcome) (calls int) {
	for now := epoch; now.Sub(epoch) < duration; now = maxTime(now, limiter.NextCallAt()) {
		limiter.Reserve(estimate, now)
		limiter.Settle(estimate, &outcome)
		calls++
	}
	return calls
}

func TestConfiguredLimitsArePacedAndShared(t *testing.T) {
	used := upstream.Outcome{Usage: batch.Usage{Input: 60, Output: 40}}
	for name, test := range map[string]struct {
		requests, tokens, executors int
		estimate                    int64
		outcome                     upstream.Outcome
		expected                    int
	}{
		"requests":                    {600, 0, 1, 0, used, 600},
		"among three":                 {600, 0, 3, 0, used, 200},
		"tokens, as used":             {0, 60_000, 1, 5000, used, 600},
		"tokens, as estimated":        {0, 60_000, 1, 200, upstream.Outcome{}, 300},
		"the tighter of both":         {100, 60_000, 1, 100, used, 100},
		"a rejection costs no tokens": {600, 60, 1, 100, upstream.Outcome{Kind: upstream.RateLimited}, 600},
		"a huge row costs a minute":   {0, 10, 1, 1e6, used, 1},
	} {
		var limiter Limiter
		limiter.SetLimits(test.requests, test.tokens, test.executors)
		if actual := countCalls(&limiter, 10*time.Minute, test.estimate,
			test.outcome); actual < 10*test.expected || actual > 10*test.expected+4 {
			t.Errorf("%s: %d calls in ten minutes, expected %d", name, actual, 10*test.expected)
		}
	}
}

func TestQuotaHeadersLimitCallsUntilReset(t *testing.T) {
	var limiter QuotaTracker
	first := limiter.Reserve(1, epoch)
	limiter.Reserve(1, epoch) // the upstream had not seen this one
	quotas := upstream.Quotas{Requests: upstream.Quota{Remaining: 2, Reset: time.Minute}}
	limiter.Settle(first, quotas, 1)
	if limiter.NextCallAt().After(epoch) {
		t.Fatal("the third call is delayed, but the quota allows it")
	}
	limiter.Reserve(1, epoch)
	if limiter.NextCallAt() != epoch.Add(time.Minute) {
		t.Errorf("the next call is at %s", limiter.NextCallAt())
	}
}

func TestEstimateTokensIncludesOutputLimit(t *testing.T) {
	body := []byte(`{"max_completion_tokens":1000,"a":"bcd"}`)
	withOutput := EstimateTokens(body, true)
	withoutOutput := EstimateTokens(body, false)
	if withOutput != 1010 || withoutOutput != 10 {
		t.Errorf("%d with the output and %d without", withOutput, withoutOutput)
	}
}
