package translate

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/barge/barge/shared/protocol"
)

// The servers whose differences translation accounts for.
const (
	ServerOpenAI   = "openai" // OpenAI's own API, or Azure's
	ServerVLLM     = "vllm"
	ServerLlamaCpp = "llama.cpp"
	ServerOllama   = "ollama"
)

// DefaultAnthropicVersion is the last version of Anthropic's API that accepts
// temperature and top_p, which many OpenAI rows set.
const DefaultAnthropicVersion = "2023-06-01"

const (
	versionWithoutSampling = "2026-10-21"
	defaultMaxTokens       = 8192

	fieldMaxTokens           = "max_tokens"
	fieldMaxCompletionTokens = "max_completion_tokens"

	samplingSend = "send"
	samplingDrop = "drop"
)

// Target describes an upstream. Only Dialect is required: the other fields default to choices that
// no known server silently ignores.
type Target struct {
	Dialect protocol.Dialect
	// Server is one of the Server constants, or empty when not known.
	Server string
	// TokenLimitField is "max_tokens" or "max_completion_tokens".
	TokenLimitField string
	// DefaultMaxTokens is sent to Anthropic, which requires a limit, for a row without one.
	DefaultMaxTokens int
	// Sampling is "send" or "drop", for temperature, top_p and top_k. If it is empty, values that the
	// upstream accepts are sent, and any other rejects the row.
	Sampling         string
	AnthropicVersion string
	// CacheMarker is the name under which a row's cache markers are sent. If it is empty, they are dropped.
	CacheMarker string
}

// Validate checks the settings. Its errors use their names in the configuration file.
func (t Target) Validate() error {
	return cmp.Or(
		checkSetting("server", t.Server, ServerOpenAI, ServerVLLM, ServerLlamaCpp, ServerOllama),
		checkSetting("max_tokens_field", t.TokenLimitField, fieldMaxTokens, fieldMaxCompletionTokens),
		checkSetting("sampling", t.Sampling, samplingSend, samplingDrop),
	)
}

func checkSetting(name, actual string, allowed ...string) error {
	if actual == "" || slices.Contains(allowed, actual) {
		return nil
	}
	return fmt.Errorf("%s is %q, but must be one of: %s", name, actual, strings.Join(allowed, ", "))
}

// VersionHeader is the anthropic-version to send with a translated OpenAI row.
func (t Target) VersionHeader() string {
	return cmp.Or(t.AnthropicVersion, DefaultAnthropicVersion)
}

// CorrectTokenLimitField reports whether an upstream rejected a translated row only for the name of its token
// limit field. If so, it returns the Target that uses the other name.
func (t Target) CorrectTokenLimitField(status int, errorBody []byte) (Target, bool) {
	if t.Dialect != protocol.OpenAI || t.TokenLimitField != "" || t.tokenLimitField() != fieldMaxTokens ||
		status != http.StatusBadRequest {
		return t, false
	}
	// vLLM also mentions both names, when the limit is too large.
	message := strings.ToLower(protocol.ParseError(status, errorBody).Message)
	if !strings.Contains(message, fieldMaxCompletionTokens) || !strings.Contains(message, "not supported") {
		return t, false
	}
	t.TokenLimitField = fieldMaxCompletionTokens
	return t, true
}

// tokenLimitField defaults to the name that causes an error where it is unsupported: Ollama
// silently ignores max_completion_tokens, while OpenAI's reasoning models reject max_tokens.
func (t Target) tokenLimitField() string {
	if t.Server == ServerOpenAI {
		return cmp.Or(t.TokenLimitField, fieldMaxCompletionTokens)
	}
	return cmp.Or(t.TokenLimitField, fieldMaxTokens)
}

func (t Target) isServer(servers ...string) bool { return slices.Contains(servers, t.Server) }
