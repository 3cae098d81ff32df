// Package retrypolicy holds the rules on retries that proxy mode and native mode share: what a row carries from one
// attempt to the next, which outcomes are final, count as attempts or allow a fallback, which model is next, and which
// result a row gets when its batch stops. Every difference between the modes is a test of [Mode] in this package.
//
// Native mode handles a row that returns from a part as follows:
//
//	state := retrypolicy.State(persisted) // and native.RetryState(state) to persist it
//	state.Model = part.Model
//	state.AddCall(&outcome, line, price)
//	if hasRun { // false unless Native.CountsAsAttempt(outcome.Kind), and for rows that Barge cancelled
//		isFinal = state.RecordNativeAttempt(&outcome, maxAttempts, cfg, record, line.Model)
//	}
//
// It stores the result if isFinal is true, and otherwise queues the row for state.Model. For each queued row of a
// stopped batch it calls state.ResolveStopped(Native, record.FinalStatus, nil).
//
// Proxy mode applies the same rules call by call. Package health decides when its attempts are used up, because that
// depends on the outcomes of other rows.
package retrypolicy

import (
	"github.com/barge/barge/executor/internal/costing"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
)

// State is the attempts, usage and cost of a row so far. It converts to and from its persisted form.
type State native.RetryState

// AddCall adds the usage of a call for line, and returns its cost at price, which may be nil. With a price, it
// estimates the usage that the upstream did not report.
func (s *State) AddCall(outcome *upstream.Outcome, line *rows.Line, price *config.Price) batch.Money {
	usage := outcome.Usage
	if price != nil {
		unanswered := costing.EstimateUnansweredUsage(outcome, line.URL, line.Body)
		usage.Add(unanswered)
		usage.Add(costing.EstimateResponseUsage(outcome, line.URL, line.Body))
		s.UnansweredTokens += unanswered.Input + unanswered.Output
		s.IsUsageEstimated = s.IsUsageEstimated || usage != outcome.Usage
	}
	price = price.ForTier(outcome.Tier)
	cost := price.Cost(usage)
	s.Usage.Add(usage)
	s.Cost += cost
	s.Savings.CacheCost += price.CacheSaving(usage)
	return cost
}

// GetUncharged returns the usage and the cost that are in no result.Charge.
func (s *State) GetUncharged() (batch.Usage, batch.Money) {
	return s.Usage.Subtract(s.ChargedUsage), s.Cost - s.ChargedCost
}

// TakeUncharged is GetUncharged for a caller that stores the values as a result.Charge.
func (s *State) TakeUncharged() (batch.Usage, batch.Money) {
	usage, cost := s.GetUncharged()
	s.ChargedUsage = s.Usage
	s.ChargedCost = s.Cost
	return usage, cost
}

// IsBilled reports whether the row has had a response that was paid for.
func (s *State) IsBilled() bool { return s.Usage.Input+s.Usage.Output > s.UnansweredTokens }

// RecordNativeAttempt counts an attempt on s.Model and reports whether outcome is the row's result. If it is not,
// s.Model is the model of the next attempt. A row uses all maxAttempts on a model before it falls back, so that it
// keeps the batch price for as long as possible. ownModel is the model that the row requests.
func (s *State) RecordNativeAttempt(
	outcome *upstream.Outcome,
	maxAttempts int,
	cfg *config.Config,
	record *batch.Record,
	ownModel string,
) (isFinal bool) {
	s.Attempts++
	s.ModelAttempts++
	s.Code = outcome.Cause.Code
	if IsFinal(outcome.Kind) {
		return true
	}
	if s.ModelAttempts < maxAttempts {
		return false
	}
	if !Native.AllowsFallback(outcome.Kind, s.Model != ownModel) {
		return true
	}
	current, _ := cfg.Route(s.Model) // a model without a route has no fallback
	fallback, found := Native.FindFallback(cfg, record, ownModel, current)
	if found {
		s.Model = fallback.Model
		s.ModelAttempts = 0
	}
	return !found
}

// ResolveStopped returns the outcome to store for an unfinished row whose batch has stopped with finalStatus.
// lastOutcome is the row's latest failure, or nil if it is not in memory. A row that was billed is a dead letter.
// Any other row with an attempt gets an Aborted outcome, which records the attempts. The rest get no result.
func (s *State) ResolveStopped(
	mode Mode,
	finalStatus batch.Status,
	lastOutcome *upstream.Outcome,
) (outcome upstream.Outcome, hasResult bool) {
	switch {
	case s.IsBilled() && lastOutcome != nil:
		return *lastOutcome, true
	case s.Attempts == 0:
		return upstream.Outcome{}, false
	case s.IsBilled() && mode == Native: // only native mode persists the code of the latest failure
		cause := result.Error{Code: s.Code, Message: "The batch stopped before this row's next attempt."}
		return upstream.Outcome{Kind: upstream.InvalidOutput, Cause: cause}, true
	default:
		return upstream.Outcome{Kind: upstream.Aborted, Cause: result.StopError(finalStatus)}, true
	}
}
