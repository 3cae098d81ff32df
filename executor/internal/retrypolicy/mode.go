package retrypolicy

import (
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

// Mode is how a row reaches its upstream.
type Mode uint8

// The modes.
const (
	Proxy  Mode = iota // in a call of its own
	Native             // in a provider's batch
)

// IsFinal reports whether another attempt on the same model is pointless after an outcome of this kind.
func IsFinal(kind upstream.Kind) bool {
	return kind == upstream.Succeeded || kind == upstream.Unusable || kind == upstream.Rejected ||
		kind == upstream.Unsent
}

// CountsAsAttempt reports whether an outcome of this kind counts against max_attempts.
func (m Mode) CountsAsAttempt(kind upstream.Kind) bool {
	switch kind {
	case upstream.OutOfCredit:
		return false
	case upstream.Unauthorized:
		// Proxy mode refunds the attempt if other rows show that the key is at fault. Native mode has no refunds.
		return m == Proxy
	case upstream.RateLimited, upstream.Overloaded, upstream.Unreachable, upstream.Unsent, upstream.Aborted:
		// In proxy mode the row did not run, and max_hold bounds its retries. In native mode nothing else does.
		return m == Native
	default:
		return true
	}
}

// AllowsFallback reports whether a row may move to its next fallback after an outcome of this kind. isOnFallback is
// true if the outcome came from a model other than the row's own.
func (m Mode) AllowsFallback(kind upstream.Kind, isOnFallback bool) bool {
	switch kind {
	case upstream.Succeeded, upstream.InvalidOutput, upstream.Aborted:
		return false // nothing suggests that the model is unavailable
	case upstream.Unusable, upstream.Rejected, upstream.Unsent:
		// Proxy mode falls back at the first failure, so a fallback's rejection must not end a row that still has
		// attempts on its own model. In native mode those attempts are already used up.
		return isOnFallback && m == Proxy
	default:
		return true
	}
}

// FindFallback returns the first route after current in the fallback chain that a row of record may use. ownModel
// is the model on which the row started. The chain continues past models that the row may not use.
func (m Mode) FindFallback(
	cfg *config.Config,
	record *batch.Record,
	ownModel string,
	current config.Route,
) (fallback config.Route, found bool) {
	if current.Fallback == "" {
		return config.Route{}, false
	}
	own, _ := cfg.Route(ownModel) // a reload may have removed it
	for range cfg.Models {        // a chain without a cycle visits each entry at most once
		next, isRouted := cfg.Route(current.Fallback)
		if current.Fallback == "" || !isRouted {
			break
		}
		// Native mode can transfer a row to proxy mode, but there is no transfer in the other direction.
		isReachable := m == Native || next.Upstream.TakesLiveCalls()
		if isReachable && next.Model != ownModel && cfg.MayFallBack(record, own, next) {
			return next, true
		}
		current = next
	}
	return config.Route{}, false
}
