// Package billingmodel bills requests by the rules that Anthropic and OpenAI publish, with a model of their prompt
// caches. Tests and the benchmark compare Barge with it, so it imports nothing of Barge.
package billingmodel

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// The list prices, in US dollars per million tokens.
const (
	InputPrice       = 3.0
	CachedInputPrice = 0.3
	OutputPrice      = 15.0
)

const outputTokens = 5

// Meter is one account at a provider. The zero value is ready to use, and is safe for concurrent use.
type Meter struct {
	// MinPrefixTokens is the shortest prefix that is cached. The default is 1024.
	MinPrefixTokens int
	// Prefill is the time until a response begins, from which its writes are readable.
	Prefill time.Duration
	// ThinkingTokens are billed as output of a chat completion, and reported only in total_tokens.
	ThinkingTokens int

	mu      sync.Mutex
	entries map[prefixKey]*entry
	totals  Totals
}

// Totals is what a Meter has billed.
type Totals struct {
	Calls int
	USD   float64
	// ListUSD is the cost of the same calls without a cache.
	ListUSD float64
}

// Request is a call to /v1/messages or /v1/chat/completions.
type Request struct {
	Path, Body string
	// Batch identifies the provider batch of the request, if any. It costs half, and its requests run concurrently.
	Batch string
}

// tokenCounts divides the input of a request.
type tokenCounts struct{ total, read, written, writtenLong int }

// GetTotals returns what m has billed so far.
func (m *Meter) GetTotals() Totals {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.totals
}

// Bill bills request, and returns the members of its response that report usage. An error is a 400.
func (m *Meter) Bill(request Request) (usageMembers string, err error) {
	body := gjson.Parse(request.Body)
	if !gjson.Valid(request.Body) {
		return "", errors.New("the body is not JSON")
	}
	prompt := parsePrompt(body)
	m.mu.Lock()
	defer m.mu.Unlock()
	if strings.HasSuffix(request.Path, "/messages") {
		counts, err := m.useAnthropicCache(prompt, request.Batch)
		if err != nil {
			return "", err
		}
		m.addCharge(counts, outputTokens, request.Batch, "")
		return fmt.Sprintf(`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,`+
			`"cache_creation":{"ephemeral_5m_input_tokens":%d,"ephemeral_1h_input_tokens":%d},"output_tokens":%d}`,
			counts.total-counts.read-counts.written, counts.read, counts.written, counts.written-counts.writtenLong,
			counts.writtenLong, outputTokens), nil
	}
	counts, err := m.useOpenAICache(prompt, request.Batch)
	if err != nil {
		return "", err
	}
	tier := cmp.Or(body.Get("service_tier").Str, "default")
	m.addCharge(counts, outputTokens+m.ThinkingTokens, request.Batch, tier)
	return fmt.Sprintf(`"service_tier":%q,"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
		`"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}}`,
		tier, counts.total, outputTokens, counts.total+outputTokens+m.ThinkingTokens, counts.read, counts.written), nil
}

func (m *Meter) addCharge(counts tokenCounts, outputCount int, batch, tier string) {
	factor := 1e-6
	if batch != "" || tier == "flex" {
		factor /= 2
	} else if tier == "priority" {
		factor *= 2
	}
	listPrice := float64(counts.total)*InputPrice + float64(outputCount)*OutputPrice
	surcharge := (0.25*float64(counts.written) + 0.75*float64(counts.writtenLong)) * InputPrice
	discount := float64(counts.read) * (InputPrice - CachedInputPrice)
	m.totals.Calls++
	m.totals.ListUSD += factor * listPrice
	m.totals.USD += factor * (listPrice + surcharge - discount)
}
