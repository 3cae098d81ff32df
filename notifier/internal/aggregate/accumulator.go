package aggregate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
)

// These bound the size of a batch's record. Models and error kinds beyond them are summed
// under overflowName.
const (
	maxSpendEntries   = 2000
	maxErrorKinds     = 200
	maxErrorsInTotals = 10
	overflowName      = "other"
)

// accumulator sums results into a batch's Totals.
type accumulator struct {
	batch.Totals
	day          string
	errorsByKind map[result.Error]batch.ErrorCount
	modelIndexes map[uint32]int // into ByModel, by result.HashModel; never modified

	charges result.Charges // the latest of each key; a clone has none
}

func newAccumulator(models []batch.ModelUse) (a accumulator) {
	if len(models) > 1 {
		a.ByModel = make([]batch.ModelTotals, len(models))
		a.modelIndexes = make(map[uint32]int, len(models))
		for index, model := range models {
			a.modelIndexes[result.HashModel(model.Name)] = index
		}
	}
	return a
}

// setStoredAt dates the following results by their stream timestamp, which is the same for
// every leader.
func (a *accumulator) setStoredAt(storedAt time.Time) {
	a.LastProgressAt = storedAt
	a.day = storedAt.UTC().Format(time.DateOnly)
}

func (a *accumulator) addResult(r *result.Result) {
	if index, found := a.modelIndexes[r.RequestedModelHash]; found {
		addToModel(&a.ByModel[index], r)
	}
	if r.Skipped() {
		a.Skipped++
		return
	}
	a.Incomplete.Add(r.Incomplete)
	if r.Failed {
		a.addError(r.Cause, 1)
	}
	switch {
	case r.Stopped:
		a.NotRun++
	case r.Failed:
		a.DeadLetters++
	default:
		a.Succeeded++
	}
	if r.IsPromptTruncated {
		a.TruncatedPrompts++
	}
	if r.Fallback {
		a.Fallbacks++
	}
	a.Savings.Add(r.Savings)
	if r.IsCopy() {
		return
	}
	spend := a.getOrAddSpend(r.Model)
	spend.Rows++
	spend.Usage.Add(r.Usage)
	spend.Cost += r.Cost
}

func addToModel(totals *batch.ModelTotals, r *result.Result) {
	totals.DoneCount++
	if !r.Failed {
		totals.Succeeded++
	}
	totals.Incomplete.Add(r.Incomplete)
	totals.Usage.Add(r.Usage)
	totals.Cost += r.Cost
}

func (a *accumulator) getOrAddSpend(model string) *batch.Spend {
	for i := len(a.Spend) - 1; i >= 0 && a.Spend[i].Day == a.day; i-- {
		if a.Spend[i].Model == model {
			return &a.Spend[i]
		}
	}
	if len(a.Spend) >= maxSpendEntries && model != overflowName {
		return a.getOrAddSpend(overflowName)
	}
	a.Spend = append(a.Spend, batch.Spend{Day: a.day, Model: model})
	return &a.Spend[len(a.Spend)-1]
}

// addError counts errors by kind, each under the first message of its kind.
func (a *accumulator) addError(cause result.Error, count int) {
	kind := cause.Kind()
	_, isKnown := a.errorsByKind[kind]
	if !isKnown && len(a.errorsByKind) >= maxErrorKinds && !result.IsNotRunCode(cause.Code) {
		cause = result.Error{Code: overflowName, Message: "Errors of other kinds."}
		kind = cause
	}
	if a.errorsByKind == nil {
		a.errorsByKind = map[result.Error]batch.ErrorCount{}
	}
	errorCount := cmp.Or(
		a.errorsByKind[kind],
		batch.ErrorCount{Code: cause.Code, Message: strings.ToValidUTF8(cause.Message, "")},
	)
	errorCount.Count += count
	a.errorsByKind[kind] = errorCount
}

func (a *accumulator) clone() accumulator {
	clone := *a
	clone.ByModel = slices.Clone(a.ByModel)
	clone.Spend = slices.Clone(a.Spend)
	clone.errorsByKind = maps.Clone(a.errorsByKind)
	clone.charges = nil
	return clone
}

func (a *accumulator) buildTotals() batch.Totals {
	totals := a.Totals
	totals.Errors = slices.SortedFunc(maps.Values(a.errorsByKind), func(x, y batch.ErrorCount) int {
		return cmp.Or(cmp.Compare(y.Count, x.Count), cmp.Compare(x.Code, y.Code), cmp.Compare(x.Message, y.Message))
	})
	totals.Errors = totals.Errors[:min(len(totals.Errors), maxErrorsInTotals)]
	return totals
}
