// Package estimate estimates the tokens and cost of rows, without a model's tokenizer.
package estimate

import (
	"math"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/rows"
)

// Model is the estimate for the rows of one model. Costs are nil without a price.
type Model struct {
	Name        string `json:"name"`
	Rows        int    `json:"rows"`
	InputTokens int64  `json:"estimated_input_tokens"`
	// MaxOutputTokens is nil if a row sets no limit.
	MaxOutputTokens *int64 `json:"max_output_tokens"`
	// UncountedMedia counts the images, audio and files that are omitted from InputTokens.
	UncountedMedia   int      `json:"uncounted_media"`
	InputCostUSD     *float64 `json:"estimated_input_cost_usd"`
	MaxOutputCostUSD *float64 `json:"max_output_cost_usd"`
}

// Estimator accumulates estimates by model. Its zero value is ready to use.
type Estimator struct {
	models []*Model
	byName map[string]*Model
}

// Add counts a batch line, unless its row is skipped.
func (t *Estimator) Add(line []byte) {
	row := rows.ParseLine(line)
	if row.Skipped {
		return
	}
	m := t.byName[row.Model]
	if m == nil {
		if t.byName == nil {
			t.byName = map[string]*Model{}
		}
		m = &Model{Name: row.Model, MaxOutputTokens: new(int64)}
		t.models = append(t.models, m)
		t.byName[row.Model] = m
	}
	m.Rows++
	var maxTokens, choiceCount int64
	for name, value := range gjson.ParseBytes(row.Body).ForEach {
		switch name.Str {
		case "messages", "input", "prompt", "instructions", "system":
			m.addPrompt(value)
		case "tools":
			m.InputTokens += estimateTokens(value.Raw)
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			maxTokens = min(value.Int(), math.MaxInt32)
		case "n":
			choiceCount = min(value.Int(), math.MaxInt8)
		}
	}
	if maxTokens <= 0 {
		m.MaxOutputTokens = nil
	} else if m.MaxOutputTokens != nil {
		*m.MaxOutputTokens += maxTokens * max(choiceCount, 1)
	}
}

// A chat template wraps each message in about this many tokens.
const tokensPerMessage = 4

func (m *Model) addPrompt(value gjson.Result) {
	switch value.Type {
	case gjson.Number: // input that is already tokens
		m.InputTokens++
	case gjson.String:
		m.InputTokens += estimateTokens(value.Str)
	case gjson.JSON:
		for name, member := range value.ForEach {
			switch name.Str {
			case "role":
				m.InputTokens += tokensPerMessage
			case "image_url", "input_audio", "file", "file_data", "file_id", "source":
				m.UncountedMedia++
			case "type":
			default:
				m.addPrompt(member)
			}
		}
	}
}

// estimateTokens counts one token for four ASCII characters, for two characters of other alphabets, and for one of
// Chinese, Japanese or Korean.
func estimateTokens(text string) int64 {
	var quarterTokenCount int64
	for _, r := range text {
		switch {
		case r < utf8.RuneSelf:
			quarterTokenCount++
		case r < 0x1000: // alphabets, from Latin with accents to Thai
			quarterTokenCount += 2
		default:
			quarterTokenCount += 4
		}
	}
	return (quarterTokenCount + 3) / 4
}

// ListModels returns the estimates in order of first use, with cfg's prices.
func (t *Estimator) ListModels(cfg *config.Config, url string) []*Model {
	for _, m := range t.models {
		if url == endpoint.Embeddings || url == endpoint.Moderations {
			m.MaxOutputTokens = new(int64)
		}
		route, _ := cfg.Route(m.Name)
		if route.Price == nil {
			continue
		}
		m.InputCostUSD = new(route.Price.Cost(batch.Usage{Input: m.InputTokens}).USD())
		if m.MaxOutputTokens != nil {
			m.MaxOutputCostUSD = new(route.Price.Cost(batch.Usage{Output: *m.MaxOutputTokens}).USD())
		}
	}
	return t.models
}
