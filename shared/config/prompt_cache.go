package config

import "github.com/barge/barge/shared/translate"

// PromptCacheMode is whether Barge uses a provider's prompt cache for rows that share a prefix.
type PromptCacheMode string

// The prompt cache modes. The zero value is PromptCacheAuto.
const (
	PromptCacheAuto PromptCacheMode = "auto"
	PromptCacheOff  PromptCacheMode = "off"
)

var readPromptCacheMode = readOneOf[PromptCacheMode](string(PromptCacheAuto), string(PromptCacheOff))

// UsesPromptCache reports whether Barge marks the prefixes that rows share, and has one row cache each first.
func (u *Upstream) UsesPromptCache() bool {
	isProvider := u.Server == translate.ServerOpenAI || u.Server == "" && (u.Type == TypeAnthropic || u.Type == TypeAzure)
	return isProvider && u.PromptCache != PromptCacheOff
}
