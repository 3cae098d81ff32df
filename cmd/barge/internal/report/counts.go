package report

import (
	"fmt"
	"strings"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

// CountRetryable returns the number of rows that a retry of b would run.
func CountRetryable(b *api.Batch) int { return b.RequestCounts.Failed - b.SkippedCount }

// CountDeadLetters returns the number of rows that ran and failed permanently.
func CountDeadLetters(b *api.Batch) int { return CountRetryable(b) - b.NotRunCount }

// LabeledCount is a number of rows with one outcome.
type LabeledCount struct {
	Label    string
	RowCount int
}

// FormatLabeledCounts returns "2 truncated" and the like, for each count that is not 0.
func FormatLabeledCounts(counts ...LabeledCount) (texts []string) {
	for _, count := range counts {
		if count.RowCount > 0 {
			texts = append(texts, FormatNumber(count.RowCount)+" "+count.Label)
		}
	}
	return texts
}

// FormatIncomplete is FormatLabeledCounts for the kinds of incomplete response.
func FormatIncomplete(counts batch.IncompleteCounts) []string {
	return FormatLabeledCounts(

		LabeledCount{Label: "truncated", RowCount: counts.Truncated},
		LabeledCount{Label: "empty", RowCount: counts.Empty},
		LabeledCount{Label: "refused", RowCount: counts.Refused},
		LabeledCount{Label: "filtered", RowCount: counts.Filtered},
	)
}

// FormatUnsent is FormatLabeledCounts for the rows of b that have no response and did not fail.
func FormatUnsent(b *api.Batch) []string {
	return FormatLabeledCounts(
		LabeledCount{Label: "not run", RowCount: b.NotRunCount},
		LabeledCount{Label: "skipped", RowCount: b.SkippedCount},
	)
}

// Parenthesize returns " (a, b)", or "" for no texts.
func Parenthesize(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return " (" + strings.Join(texts, ", ") + ")"
}

// ListIncompleteAdvice returns a remedy for each kind that has rows, and how to find those rows.
func ListIncompleteAdvice(counts batch.IncompleteCounts) (lines []string) {
	addLine := func(rowCount int, format string) {
		if rowCount > 0 {
			lines = append(lines, fmt.Sprintf(format, FormatCount(rowCount, "row")))
		}
	}
	addLine(counts.Truncated, "%s truncated: raise max_tokens (or max_completion_tokens, max_output_tokens), "+
		"or the server's context size.")
	addLine(counts.Empty, "%s empty: the model ended with no output; check the prompt and any stop sequences.")
	addLine(counts.Refused, "%s refused by the model: change the prompt or the model.")
	addLine(counts.Filtered, "%s filtered by the provider: change the prompt or the provider's content filter.")
	if len(lines) == 0 {
		return nil
	}
	return append(lines, "barge_incomplete (CSV) and generation.incomplete (JSONL) mark these rows. "+
		"They count as succeeded, so only --redo runs them again.")
}

// DescribeTruncatedPrompts returns the warning for rowCount rows whose prompt the upstream has probably truncated.
func DescribeTruncatedPrompts(rowCount int) string {
	return fmt.Sprintf("The prompt of %s was probably truncated: the upstream counted far fewer tokens than it has. "+
		"Raise the server's context size (for Ollama, OLLAMA_CONTEXT_LENGTH). generation.prompt_truncated (JSONL) "+
		"marks these rows.", FormatCount(rowCount, "row"))
}

func formatRowCounts(b *api.Batch) string {
	succeeded := fmt.Sprintf("%s of %s succeeded%s", FormatNumber(b.RequestCounts.Completed),
		FormatNumber(b.RequestCounts.Total), Parenthesize(FormatIncomplete(b.IncompleteCounts)))
	failed := FormatNumber(CountDeadLetters(b)) + " failed"
	return strings.Join(append([]string{succeeded, failed}, FormatUnsent(b)...), ", ")
}
