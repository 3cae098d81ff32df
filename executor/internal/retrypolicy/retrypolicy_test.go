package retrypolicy

import (
	"reflect"
	"slices"
	"testing"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
)

// newChainConfig routes first -> batch-only -> last. The upstream of batch-only takes no live calls.
func newChainConfig() *config.Config {
	cfg := config.Default()
	cfg.Upstreams["live"] = config.NewUpstream("live", config.TypeOpenAI, "http://127.0.0.1:1")
	batchOnly := config.NewUpstream("batch-only", config.TypeOpenAI, "http://127.0.0.1:1")
	batchOnly.Mode = config.ModeNative
	batchOnly.Native.LiveCalls = false
	cfg.Upstreams["batch-only"] = batchOnly
	cfg.Models = []config.Model{
		{Name: "first", Upstream: "live", Fallback: "batch-only"},
		{Name: "batch-only", Upstream: "batch-only", Fallback: "last"},
		{Name: "last", Upstream: "live"},
	}
	return cfg
}

func TestFindFallbackSkipsModelsThatTheRowMayNotUse(t *testing.T) {
	cfg := newChainConfig()
	for name, test := range map[string]struct {
		mode              Mode
		record            batch.Record
		ownModel, current string
		expected          string
	}{
		"native":           {mode: Native, ownModel: "first", current: "first", expected: "batch-only"},
		"no live calls":    {mode: Proxy, ownModel: "first", current: "first", expected: "last"},
		"end of the chain": {mode: Native, ownModel: "first", current: "last"},
		"own model":        {mode: Native, ownModel: "batch-only", current: "first", expected: "last"},
		"no_fallback":      {mode: Native, record: batch.Record{NoFallback: true}, ownModel: "first", current: "first"},
		"model not allowed": {
			mode: Native, record: batch.Record{AllowedModels: []string{"first", "last"}},
			ownModel: "first", current: "first", expected: "last",
		},
	} {
		current, _ := cfg.Route(test.current)
		fallback, found := test.mode.FindFallback(cfg, &test.record, test.ownModel, current)
		if fallback.Model != test.expected || found != (test.expected != "") {
			t.Errorf("%s: FindFallback = %q, %t; expected %q", name, fallback.Model, found, test.expected)
		}
	}
}

func TestNativeRowUsesAllAttemptsBeforeEachFallback(t *testing.T) {
	for kind, expected := range map[upstream.Kind][]string{
		upstream.Succeeded:     {"first"},
		upstream.Rejected:      {"first"},
		upstream.Unusable:      {"first"},
		upstream.InvalidOutput: {"first", "first"},
		upstream.ServerError:   {"first", "first", "batch-only", "batch-only", "last", "last"},
	} {
		state := State{Model: "first"}
		outcome := upstream.Outcome{Kind: kind, Cause: result.Error{Code: "code"}}
		var models []string
		for isFinal := false; !isFinal && len(models) < 10; {
			models = append(models, state.Model)
			isFinal = state.RecordNativeAttempt(&outcome, 2, newChainConfig(), &batch.Record{}, "first")
		}
		if !slices.Equal(models, expected) || state.Attempts != len(expected) || state.Code != "code" {
			t.Errorf("kind %q ran on %v with state %+v, expected %v", kind.ErrorType(), models, state, expected)
		}
	}
}

func TestModesDifferOnlyWhereIntended(t *testing.T) {
	var attemptKinds, fallbackKinds []upstream.Kind
	for kind := upstream.Succeeded; kind <= upstream.Aborted; kind++ {
		if Proxy.CountsAsAttempt(kind) != Native.CountsAsAttempt(kind) {
			attemptKinds = append(attemptKinds, kind)
		}
		if Proxy.AllowsFallback(kind, true) != Native.AllowsFallback(kind, true) {
			fallbackKinds = append(fallbackKinds, kind)
		}
		if IsFinal(kind) && Proxy.AllowsFallback(kind, false) {
			t.Errorf("kind %q is final on the row's own model, but allows a fallback", kind.ErrorType())
		}
	}
	expected := []upstream.Kind{
		upstream.Unsent, upstream.Unauthorized, upstream.RateLimited,
		upstream.Overloaded, upstream.Unreachable, upstream.Aborted,
	}
	if !slices.Equal(attemptKinds, expected) {
		t.Errorf("CountsAsAttempt differs for kinds %v, expected %v", attemptKinds, expected)
	}
	expected = []upstream.Kind{upstream.Unusable, upstream.Rejected, upstream.Unsent}
	if !slices.Equal(fallbackKinds, expected) {
		t.Errorf("AllowsFallback differs for kinds %v, expected %v", fallbackKinds, expected)
	}
}

func TestResolveStopped(t *testing.T) {
	billed := State{Attempts: 1, Code: "schema_mismatch"}
	billed.AddCall(&upstream.Outcome{Usage: batch.Usage{Input: 5}}, &rows.Line{}, nil)
	last := &upstream.Outcome{Kind: upstream.ServerError, Cause: result.Error{Code: "http_500"}}
	for name, test := range map[string]struct {
		state        State
		mode         Mode
		last         *upstream.Outcome
		expectedCode string // empty for no result
	}{
		"no attempt":           {mode: Proxy, last: last},
		"not billed":           {state: State{Attempts: 1}, mode: Proxy, last: last, expectedCode: result.CodeExpired},
		"not billed in native": {state: State{Attempts: 1}, mode: Native, expectedCode: result.CodeExpired},
		"billed":               {state: billed, mode: Proxy, last: last, expectedCode: "http_500"},
		"billed elsewhere":     {state: billed, mode: Proxy, expectedCode: result.CodeExpired},
		"billed in native":     {state: billed, mode: Native, expectedCode: "schema_mismatch"},
	} {
		outcome, hasResult := test.state.ResolveStopped(test.mode, batch.Expired, test.last)
		actual := []any{outcome.Cause.Code, hasResult, outcome.Kind == upstream.Aborted}
		expected := []any{test.expectedCode, test.expectedCode != "", test.expectedCode == result.CodeExpired}
		if !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s: code, hasResult and Aborted are %v, expected %v", name, actual, expected)
		}
	}
}
