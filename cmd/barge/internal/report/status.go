package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

// adviceByReason has the remedy for each wait reason.
var adviceByReason = map[batch.WaitReason]string{
	batch.WaitQueued: "It runs when its turn or its next attempt comes; a higher priority goes first.",
	batch.WaitInput:  "It starts once that batch has ended.",
	batch.WaitPaused: "Continue it with `barge resume`.",
	batch.WaitStalled: "If the disk is full, free space. " +
		"Otherwise check the model server; a call is retried after the upstream's timeout.",
	batch.WaitNoExecutor:  "Start an executor: `barge serve --nats URL --services executor`.",
	batch.WaitRateLimited: "Barge is observing the upstream's rate limit. The batch continues automatically.",
	batch.WaitUpstreamDown: "Check the model server and the upstream's base_url. " +
		"The batch continues once the server responds.",
	batch.WaitUpstreamAuth: "Correct the upstream's api_key and send the server SIGHUP, or restart it. " +
		"The batch then continues.",
	batch.WaitUpstreamBilling: "Add credit at the provider. The batch then continues automatically.",
	batch.WaitBudget:          "Raise the workspace's budget_usd and send the server SIGHUP. The batch then continues.",
	batch.WaitInactiveHours: "The batch continues automatically. " +
		"To run it now, change active_hours and send the server SIGHUP.",
	batch.WaitProvider: "The provider is working on it.",
}

// fieldWriter prints one name and value on each line.
type fieldWriter struct{ io.Writer }

func (f fieldWriter) add(name, text string) {
	fmt.Fprintf(f, "%-14s %s\n", name, terminal.EscapeLine(text))
}

func (f fieldWriter) addText(name string, text *string) {
	if text != nil {
		f.add(name, *text)
	}
}

func (f fieldWriter) addTime(name string, unixSeconds *int64) {
	if unixSeconds != nil {
		f.add(name, formatTime(*unixSeconds))
	}
}

// PrintStatus prints the details of b, starting with its wait reason.
func PrintStatus(w io.Writer, b *api.Batch) {
	f := fieldWriter{Writer: w}
	f.add("Batch", b.ID)
	f.add("Status", FormatState(b))
	if b.Waiting != nil {
		f.add("Waiting", formatWaitingWithDuration(b.Waiting))
		// The waiting message is then the pause reason, whose cause must be removed first.
		if b.PauseReason != nil {
			f.add("What to do", "Remove the cause, and run `barge resume` with a key that may create its runs.")
		} else if remedy, hasRemedy := adviceByReason[b.Waiting.Reason]; hasRemedy {
			f.add("What to do", remedy)
		}
	}
	if b.Errors != nil {
		for _, failure := range b.Errors.Data {
			f.add("Failure", failure.Message)
		}
	}
	if b.Cron == nil {
		f.addProgress(b)
	} else {
		f.add("Rows", FormatNumber(b.RequestCounts.Total)+" in each run")
		f.addText("Cron", b.Cron)
		f.addText("Time zone", b.Timezone)
		f.addTime("Next run", b.NextRunAt)
	}
	for _, part := range b.ProviderBatches {
		f.add("At provider",
			fmt.Sprintf("%s on %s: %s rows, %s", part.ID, part.Upstream, FormatNumber(part.Rows), part.Status))
	}
	f.addText("Model", b.Model)
	f.add("Priority", strconv.Itoa(b.Priority))
	f.add("Workspace", fmt.Sprintf("%s (key %s)", b.Workspace, b.KeyName))
	f.add("Created", formatTime(b.CreatedAt))
	f.addTime("Ended", getEndTime(b))
	if !b.Status.HasEnded() {
		f.addTime("Expires", b.ExpiresAt)
	}
	f.addText("Input batch", b.InputBatchID)
	f.addText("Retry of", b.RetryOf)
	f.addText("Template", b.TemplateID)
	if b.Metadata != nil {
		for _, name := range slices.Sorted(maps.Keys(*b.Metadata)) {
			f.add("Metadata", name+"="+(*b.Metadata)[name])
		}
	}
}

func (f fieldWriter) addProgress(b *api.Batch) {
	f.add("Rows", formatRowCounts(b))
	for _, failure := range b.ErrorSummary {
		f.add("Error", FormatRowError(failure))
	}
	if b.Status.HasEnded() && CountRetryable(b) > 0 {
		f.add("What to do", "`barge retry "+b.ID+"` runs the rows that did not succeed.")
	}
	for _, line := range ListIncompleteAdvice(b.IncompleteCounts) {
		f.add("Incomplete", line)
	}
	if b.Status == batch.Cancelling && b.InFlight > 0 {
		f.add("What to do", "Calls in flight are finishing. `barge cancel --force "+b.ID+"` aborts them.")
	}
	if b.Status == batch.InProgress || b.Status == batch.Cancelling {
		f.add("In flight", FormatCount(b.InFlight, "call"))
		f.addTime("Last progress", b.LastProgressAt)
	}
	if b.TruncatedPromptCount > 0 {
		f.add("Warning", DescribeTruncatedPrompts(b.TruncatedPromptCount))
	}
	if b.FallbackCount > 0 {
		f.add("Fallbacks", FormatCount(b.FallbackCount, "row"))
	}
	f.add("Tokens", FormatTokens(b.Usage.InputTokens, b.Usage.OutputTokens, b.CostUSD))
	for _, text := range FormatSavings(b.Savings) {
		f.add("Saved", text)
	}
	for _, line := range FormatModelCounts(b.ByModel) {
		f.add("By model", line)
	}
	if b.Pilot != nil && b.Pilot.Projection != nil {
		f.add("Projection", FormatProjection(b.Pilot))
		f.add("What to do", "To run all rows, repeat the submit with `--reuse "+b.ID+"` in place of --pilot.")
	}
}

// PrintUnfinished prints the row counts and the wait reason of each batch.
func PrintUnfinished(w io.Writer, batches []api.Batch) {
	if len(batches) == 0 {
		fmt.Fprintln(w, "No batch is unfinished.")
	}
	for _, b := range batches {
		fmt.Fprintf(w, "%s  %s  %s  %s\n", terminal.EscapeLine(b.ID), terminal.EscapeLine(b.Workspace), FormatState(&b),
			formatRowCounts(&b))
		if b.Waiting == nil {
			fmt.Fprintf(w, "  moving, with %s in flight\n", FormatCount(b.InFlight, "call"))
			continue
		}
		fmt.Fprintf(w, "  waiting: %s\n", formatWaitingWithDuration(b.Waiting))
		if remedy, hasRemedy := adviceByReason[b.Waiting.Reason]; hasRemedy {
			fmt.Fprintf(w, "  %s\n", remedy)
		}
	}
}
