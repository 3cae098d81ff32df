package batch

import (
	"math"
	"time"
)

// Usage counts tokens. Input includes Cached and CacheWrite, CacheWrite includes CacheWrite1h, and Output includes
// Reasoning.
type Usage struct {
	Input     int64 `json:"input_tokens,omitzero"`
	Cached    int64 `json:"cached_tokens,omitzero"`
	Output    int64 `json:"output_tokens,omitzero"`
	Reasoning int64 `json:"reasoning_tokens,omitzero"`

	CacheWrite   int64 `json:"cache_write_tokens,omitzero"`
	CacheWrite1h int64 `json:"cache_write_1h_tokens,omitzero"`
}

// Add adds other to u.
func (u *Usage) Add(other Usage) {
	u.Input += other.Input
	u.Cached += other.Cached
	u.Output += other.Output
	u.Reasoning += other.Reasoning
	u.CacheWrite += other.CacheWrite
	u.CacheWrite1h += other.CacheWrite1h
}

// Subtract returns u without other.
func (u Usage) Subtract(other Usage) Usage {
	return Usage{
		Input:        u.Input - other.Input,
		Cached:       u.Cached - other.Cached,
		Output:       u.Output - other.Output,
		Reasoning:    u.Reasoning - other.Reasoning,
		CacheWrite:   u.CacheWrite - other.CacheWrite,
		CacheWrite1h: u.CacheWrite1h - other.CacheWrite1h,
	}
}

// BytesPerToken is the ratio by which the tokens of a request are estimated from its size.
const BytesPerToken = 4

// Money counts billionths of a US dollar, so that sums are exact in any order.
type Money int64

// Dollars converts US dollars to Money.
func Dollars(usd float64) Money { return Money(math.Round(usd * 1e9)) }

// USD returns m in US dollars.
func (m Money) USD() float64 { return float64(m) / 1e9 }

// Spend is what a batch used of one model on one day.
type Spend struct {
	Day   string `json:"day"` // in UTC, as 2006-01-02
	Model string `json:"model"`
	Rows  int    `json:"rows"`
	Usage Usage  `json:"usage"`
	Cost  Money  `json:"cost,omitzero"`
}

// ErrorCount is one kind of row error and how many rows had it.
type ErrorCount struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Count   int    `json:"count"`
}

// Totals summarizes a batch's results. It is always computed from all the stored
// results, never incremented, so nothing counts twice.
type Totals struct {
	Succeeded   int `json:"succeeded,omitzero"`
	DeadLetters int `json:"dead_letters,omitzero"`
	NotRun      int `json:"not_run,omitzero"` // because the batch stopped first
	Skipped     int `json:"skipped,omitzero"` // because their prompt values were empty
	Fallbacks   int `json:"fallbacks,omitzero"`

	Incomplete IncompleteCounts `json:"incomplete,omitzero"` // among Succeeded
	// TruncatedPrompts counts the rows, among Succeeded, whose prompt the upstream has probably truncated.
	TruncatedPrompts int `json:"truncated_prompts,omitzero"`
	// ByModel has the totals of each of Input.Models. It is nil for a batch of one model.
	ByModel []ModelTotals `json:"by_model,omitzero"`

	// Storage is zero once the batch has ended.
	Storage ResultStorage `json:"storage,omitzero"`

	Savings        Savings      `json:"savings,omitzero"`
	Spend          []Spend      `json:"spend,omitzero"`
	Errors         []ErrorCount `json:"errors,omitzero"` // the most frequent first
	LastProgressAt time.Time    `json:"last_progress_at,omitzero"`
	// ResultSequence is the sequence of RESULTS up to which the totals are complete.
	ResultSequence uint64 `json:"result_sequence,omitzero"`
}

// IsAfter reports whether t includes results or charges that other does not.
func (t *Totals) IsAfter(other *Totals) bool {
	return t.DoneCount() > other.DoneCount() ||
		t.DoneCount() == other.DoneCount() && t.ResultSequence > other.ResultSequence
}

// DoneCount counts the rows that have a result.
func (t *Totals) DoneCount() int { return t.Succeeded + t.DeadLetters + t.NotRun + t.Skipped }

// TotalUsage returns the sum of Spend.
func (t *Totals) TotalUsage() (usage Usage, cost Money) {
	for _, spend := range t.Spend {
		usage.Add(spend.Usage)
		cost += spend.Cost
	}
	return usage, cost
}
