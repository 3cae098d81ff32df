package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/api"
)

// BatchSummary is the content of --summary for a batch on a server.
type BatchSummary struct {
	api.Batch
	DurationSeconds int64 `json:"duration_seconds"`
}

// NewBatchSummary returns the summary of b, which must have ended.
func NewBatchSummary(b *api.Batch) BatchSummary {
	return BatchSummary{Batch: *b, DurationSeconds: *getEndTime(b) - b.CreatedAt}
}

func getEndTime(b *api.Batch) *int64 {
	return cmp.Or(b.CompletedAt, b.CancelledAt, b.ExpiredAt, b.FailedAt)
}

// FormatModelCounts returns a line for each model, or nil if there is only one.
func FormatModelCounts(models []api.ModelCounts) (lines []string) {
	if len(models) < 2 {
		return nil
	}
	for _, m := range models {
		lines = append(lines, fmt.Sprintf("%s: %s of %s succeeded%s; tokens: %s", terminal.EscapeLine(m.Model),
			FormatNumber(m.RequestCounts.Completed), FormatNumber(m.RequestCounts.Total),
			Parenthesize(FormatIncomplete(m.IncompleteCounts)),
			FormatTokens(m.Usage.InputTokens, m.Usage.OutputTokens, m.CostUSD)))
	}
	return lines
}

// FormatProjection describes what the pilot projects for all rows. pilot.Projection must not be nil.
func FormatProjection(pilot *api.Pilot) string {
	p := pilot.Projection
	cost := "an unknown cost (a model has no price)"
	if p.CostUSD != nil {
		cost = FormatDollars(*p.CostUSD)
	}
	var duration string
	if p.DurationSeconds > 0 { // a pilot that made no call has no rate
		duration = ", " + FormatDuration(time.Duration(p.DurationSeconds*float64(time.Second))) + " at the pilot's rate"
	}
	return fmt.Sprintf("%s: %s, %s tokens in and %s out%s; %.1f%% failed, %.1f%% truncated",
		FormatCount(pilot.TotalRows, "row"), cost, FormatNumber(p.InputTokens), FormatNumber(p.OutputTokens),
		duration, 100*p.FailedShare, 100*p.TruncatedShare)
}

// nameKey is the metadata key whose value is a batch's name.
const nameKey = "name"

// formatLabels returns b's name or else its input's, and its other metadata as NAME=VALUE pairs. Each is "-" if b has
// none.
func formatLabels(b *api.Batch) (name, metadata string) {
	var pairs []string
	if b.InputFilename != nil {
		name = *b.InputFilename
	} else if b.InputBatchID != nil {
		name = "from " + *b.InputBatchID
	}
	if b.Metadata != nil {
		name = cmp.Or((*b.Metadata)[nameKey], name)
		for _, key := range slices.Sorted(maps.Keys(*b.Metadata)) {
			if key != nameKey {
				pairs = append(pairs, key+"="+(*b.Metadata)[key])
			}
		}
	}
	return cmp.Or(name, "-"), cmp.Or(strings.Join(pairs, " "), "-")
}
