package localrun

import (
	"fmt"
	"slices"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
)

// totals is the content of --summary. Its fields are those of the API's batch object.
type totals struct {
	RequestCounts        api.RequestCounts      `json:"request_counts"`
	SkippedCount         int                    `json:"skipped_count"` // among the failed rows
	ReusedCount          int                    `json:"reused_count"`  // among the completed rows
	FallbackCount        int                    `json:"fallback_count"`
	TruncatedPromptCount int                    `json:"truncated_prompt_count"`
	IncompleteCounts     batch.IncompleteCounts `json:"incomplete_counts"`
	ErrorSummary         []batch.ErrorCount     `json:"error_summary"`
	Usage                api.Usage              `json:"usage"`
	CostUSD              float64                `json:"cost_usd"`
	Savings              api.Savings            `json:"savings"`
	ByModel              modelCountsList        `json:"by_model"`
	Pilot                *api.Pilot             `json:"pilot"`
	DurationSeconds      float64                `json:"duration_seconds"` // of this invocation
}

// modelCountsList has one element for each model.
type modelCountsList []api.ModelCounts

func (l *modelCountsList) findOrAdd(model string) *api.ModelCounts {
	index := slices.IndexFunc(*l, func(counts api.ModelCounts) bool { return counts.Model == model })
	if index < 0 {
		index = len(*l)
		*l = append(*l, api.ModelCounts{Model: model})
	}
	return &(*l)[index]
}

// addReusedRow counts a row of model that took a result of the given kind.
func (l *modelCountsList) addReusedRow(model string, kind batch.IncompleteKind) {
	counts := l.findOrAdd(model)
	counts.RequestCounts.Total++
	counts.RequestCounts.Completed++
	counts.IncompleteCounts.Add(kind)
}

// addSampledRow is addReusedRow, and also counts the usage and cost of the row's call.
func (l *modelCountsList) addSampledRow(model string, generation result.Generation) {
	l.addReusedRow(model, generation.Incomplete)
	counts := l.findOrAdd(model)
	counts.Usage.Add(api.NewUsage(generation.Usage))
	counts.CostUSD += generation.Cost.USD()
}

func countUnfinished(counts api.RequestCounts) int {
	return counts.Total - counts.Completed - counts.Failed
}

// addTo adds the chain's rows to list. Each counts once, however often it was retried.
func (c retryChain) addTo(list *modelCountsList) {
	for index, b := range c {
		for _, added := range b.ByModel {
			counts := list.findOrAdd(added.Model)
			if index == 0 {
				counts.RequestCounts.Total += added.RequestCounts.Total
			}
			counts.RequestCounts.Completed += added.RequestCounts.Completed
			counts.RequestCounts.Failed = counts.RequestCounts.Total - counts.RequestCounts.Completed
			if !b.Status.HasEnded() {
				counts.RequestCounts.Failed -= countUnfinished(added.RequestCounts)
			}
			counts.IncompleteCounts.Merge(added.IncompleteCounts)
			counts.Usage.Add(added.Usage)
			counts.CostUSD += added.CostUSD
		}
	}
}

// sumTotals adds up the reused rows and all batches, including those of earlier invocations.
func (s *summary) sumTotals(elapsed time.Duration) *totals {
	p := s.plan
	t := &totals{
		ReusedCount:      p.countReusedRows(),
		IncompleteCounts: p.reusedIncomplete,
		DurationSeconds:  elapsed.Seconds(),
	}
	t.Savings = api.NewSavings(p.reuseSavings, 0)
	for _, b := range s.chain {
		t.Savings.Add(b.Savings)
		t.SkippedCount += b.SkippedCount
		t.ReusedCount += b.ReusedCount
		t.TruncatedPromptCount += b.TruncatedPromptCount
		t.FallbackCount += b.FallbackCount
		t.IncompleteCounts.Merge(b.IncompleteCounts)
		t.ErrorSummary = b.ErrorSummary
		t.Usage.Add(b.Usage)
		t.CostUSD += b.CostUSD
	}
	t.RequestCounts.Total = p.countReusedRows() + p.pendingRowCount
	t.RequestCounts.Failed = s.countFailed() + t.SkippedCount
	t.RequestCounts.Completed = t.RequestCounts.Total - t.RequestCounts.Failed
	t.ByModel = slices.Clone(p.reusedByModel)
	s.chain.addTo(&t.ByModel)
	if len(s.chain) > 0 && !s.chain.last().Status.HasEnded() {
		t.RequestCounts.Completed -= countUnfinished(s.chain.last().RequestCounts)
	} else if p.sample != nil {
		t.Pilot = s.projectPilot()
	}
	return t
}

// projectPilot takes the rate from the pending rows alone, so the duration is 0 if there are none.
func (s *summary) projectPilot() *api.Pilot {
	p := s.plan
	sampleCounts := slices.Clone(p.reusedSample)
	s.chain.addTo(&sampleCounts)
	durationPerRow := s.sampleDuration / time.Duration(max(p.pendingRowCount, 1))
	return api.ProjectPilot(&p.sample.Pilot, sampleCounts, durationPerRow*time.Duration(p.sample.Rows.Count()))
}

func (j *Job) writeSummary(t *totals) error {
	if j.Summary == nil {
		return nil
	}
	if err := j.Summary.WriteJSON(t); err != nil {
		return fmt.Errorf("write the summary: %w", err)
	}
	return nil
}
