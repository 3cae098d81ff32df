package protocol

import (
	"slices"
	"strings"
)

// FinishClass is the meaning of a finish_reason or stop_reason.
type FinishClass uint8

// The classes of finish reason.
const (
	FinishUnknown  FinishClass = iota // a reason that matches no other class
	FinishAbsent                      // null, empty or missing
	FinishStop                        // the model ended its turn
	FinishLimit                       // a token or repetition limit
	FinishDeclined                    // the model declined
	FinishFilter                      // a content filter
	FinishAbort                       // the server ended the call
)

// Servers define their own reasons, so one without an exact match is classified by these substrings.
var (
	abortSubstrings = []string{
		"abort", "error", "cancel", "fail", "interrupt", "timeout", "timed_out", "resource", "overload", "preempt",
		"shutdown", "terminat", "unavailable", "malformed",
	}
	filterSubstrings = []string{
		"filter", "safety", "recitation", "prohibited", "blocklist", "sensitive", "guardrail", "moderation", "spii",
	}
	limitSubstrings = []string{"length", "limit", "max_", "exceeded", "repetition"}
)

// ClassifyFinishReason returns the class of a finish reason of any server, in
// any letter case.
func ClassifyFinishReason(reason string) FinishClass {
	reason = strings.ToLower(reason)
	containsAny := func(substrings []string) bool {
		return slices.ContainsFunc(substrings, func(substring string) bool { return strings.Contains(reason, substring) })
	}
	switch reason {
	case "":
		return FinishAbsent
	case "stop", "end_turn", "stop_sequence", "tool_calls", "tool_call", "tool_use", "function_call", "eos", "eos_token",
		"end", "end_of_text", "endoftext", "stop_token", "stop_word", "complete", "completed", "finished", "normal":
		return FinishStop
	case "refusal":
		return FinishDeclined
	}
	switch {
	case containsAny(abortSubstrings):
		return FinishAbort
	case containsAny(filterSubstrings):
		return FinishFilter
	case containsAny(limitSubstrings):
		return FinishLimit
	default:
		return FinishUnknown
	}
}
