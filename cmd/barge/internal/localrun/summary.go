package localrun

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/cmd/barge/internal/terminal"
)

// summary is the report of a finished run.
type summary struct {
	plan       *plan
	chain      retryChain // empty if every row was reused
	outputPath string
	// sampleDuration is the duration of the first batch.
	sampleDuration time.Duration
}

func (s *summary) countFailed() int {
	if len(s.chain) == 0 {
		return 0
	}
	return report.CountRetryable(s.chain.last())
}

func (s *summary) print(w io.Writer, t *totals, statePath string) {
	elapsed := time.Duration(t.DurationSeconds * float64(time.Second))
	details := report.FormatLabeledCounts(report.LabeledCount{Label: "reused", RowCount: s.plan.countReusedRows()})
	details = append(details, report.FormatIncomplete(t.IncompleteCounts)...)
	counts := t.RequestCounts
	fmt.Fprintf(w, "%s in %s: %s succeeded%s, %s failed",
		report.FormatCount(counts.Total, "row"), report.FormatDuration(elapsed),
		report.FormatNumber(counts.Completed), report.Parenthesize(details), report.FormatNumber(s.countFailed()))
	if t.SkippedCount > 0 {
		fmt.Fprintf(w, ", %s skipped for an empty prompt or a failed step", report.FormatNumber(t.SkippedCount))
	}
	fmt.Fprintf(w, ". Tokens: %s.\n", report.FormatTokens(t.Usage.InputTokens, t.Usage.OutputTokens, t.CostUSD))
	for _, line := range report.FormatModelCounts(t.ByModel) {
		fmt.Fprintln(w, " ", line)
	}
	if savings := report.FormatSavings(t.Savings); len(savings) > 0 {
		fmt.Fprintf(w, "Saved %s.\n", strings.Join(savings, ", "))
	}
	for _, advice := range report.ListIncompleteAdvice(t.IncompleteCounts) {
		fmt.Fprintln(w, " ", advice)
	}
	if t.TruncatedPromptCount > 0 {
		fmt.Fprintln(w, report.DescribeTruncatedPrompts(t.TruncatedPromptCount))
	}
	if t.FallbackCount > 0 {
		fmt.Fprintf(w, "A fallback model served %s.\n", report.FormatCount(t.FallbackCount, "row"))
	}
	if t.Pilot != nil {
		fmt.Fprintf(w, "Projected for %s.\nWithout --pilot, the command runs all rows and reuses these results.\n",
			report.FormatProjection(t.Pilot))
	}
	if s.plan.override != nil {
		fmt.Fprintln(
			w,
			"To keep all of these results in a later run, give it --redo too: --reuse alone needs equal requests.",
		)
	}
	if s.outputPath != "" {
		fmt.Fprintf(w, "The results are in %s.\n", terminal.EscapeLine(s.outputPath))
	}
	if s.countFailed() == 0 {
		return
	}
	retryableCount := s.countFailed()
	var remedies []string
	for _, failure := range s.chain.last().ErrorSummary {
		fmt.Fprintln(w, " ", report.FormatRowError(failure))
		if remedy, found := remediesByCode[failure.Code]; found {
			retryableCount -= failure.Count
			remedies = append(remedies, remedy)
		}
	}
	slices.Sort(remedies)
	for _, remedy := range slices.Compact(remedies) {
		fmt.Fprintln(w, remedy)
	}
	if retryableCount > 0 {
		fmt.Fprint(w, "Run the same command again to retry only the failed rows. ")
	}
	fmt.Fprintf(w, "The run's state is in %s.\n", terminal.EscapeLine(statePath))
}

// budgetTolerance is the fraction by which a run's cost may exceed its budget without a warning.
const budgetTolerance = 0.05

func (j *Job) warnOfExceededBudget(w io.Writer, t *totals) {
	if j.BudgetUSD != nil && t.CostUSD > *j.BudgetUSD*(1+budgetTolerance) {
		excessPercent := 100 * (t.CostUSD / *j.BudgetUSD - 1)
		fmt.Fprintf(w, "The cost of %s is %.0f%% above the budget of %s.\n",
			report.FormatDollars(t.CostUSD), excessPercent, report.FormatDollars(*j.BudgetUSD))
	}
}

const untranslatableRemedy = "An unchanged row fails translation again. Change those rows, or run them on an " +
	"upstream of their own dialect; --reuse keeps the other results."

// remediesByCode has the advice for errors that a retry of the same request repeats.
var remediesByCode = map[string]string{
	"answer_cut_off": "An unchanged row is cut off again. Raise max_tokens in those rows; --reuse keeps the results " +
		"of rows that do not change.",
	"response_too_large":      "Raise limits.response_bytes in --config, and the command retries only the failed rows.",
	"untranslatable_request":  untranslatableRemedy,
	"untranslatable_response": untranslatableRemedy,
}
