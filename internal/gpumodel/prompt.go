package gpumodel

import (
	"math"
	"math/rand/v2"

	"github.com/zeebo/xxh3"
)

const (
	// TokenBytes is the size of a token.
	TokenBytes = 4
	// BlockTokens is the unit of the prefix cache.
	BlockTokens = 16
)

// Prompt is a tokenized text.
type Prompt struct {
	Tokens int
	// Blocks has a hash for each whole block, which also covers the preceding blocks.
	Blocks []uint64
	hash   uint64 // of the whole text
}

// NewPrompt tokenizes text. It has at least one token.
func NewPrompt(text string) Prompt {
	const blockBytes = BlockTokens * TokenBytes
	prompt := Prompt{Tokens: max(len(text)/TokenBytes, 1), Blocks: make([]uint64, 0, len(text)/blockBytes)}
	for ; len(text) >= blockBytes; text = text[blockBytes:] {
		prompt.hash = xxh3.HashStringSeed(text[:blockBytes], prompt.hash)
		prompt.Blocks = append(prompt.Blocks, prompt.hash)
	}
	prompt.hash = xxh3.HashStringSeed(text, prompt.hash)
	return prompt
}

// OutputLengths is a log-normal distribution of output tokens.
type OutputLengths struct{ Mean, Sigma float64 }

// NewRequest returns a request whose output length depends only on prompt, so that all clients get the same work.
func (o OutputLengths) NewRequest(prompt Prompt) *Request {
	deviation := rand.New(rand.NewPCG(prompt.hash, 0)).NormFloat64()
	tokens := math.Round(o.Mean * math.Exp(o.Sigma*deviation-o.Sigma*o.Sigma/2))
	return &Request{Prompt: prompt, OutputTokens: max(int(tokens), 1)}
}
