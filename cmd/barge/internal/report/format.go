// Package report formats batches, upstreams and usage as text. It escapes every string that comes from a server.
package report

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

// FormatNumber groups digits by thousands.
func FormatNumber[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// FormatCount returns n with its noun: "1 row", "2,000 rows".
func FormatCount(n int, noun string) string {
	return FormatNumber(n) + " " + english.PluralWord(n, noun, "")
}

// FormatDollars uses up to six decimals for an amount below $0.10, and two otherwise.
func FormatDollars(usd float64) string {
	if usd > 0 && usd < 0.1 {
		return "$" + humanize.FtoaWithDigits(max(math.Round(usd*1e6)/1e6, 1e-6), 6)
	}
	return fmt.Sprintf("$%.2f", usd)
}

// FormatDuration rounds d to milliseconds, seconds or minutes, depending on its size.
func FormatDuration(d time.Duration) string {
	switch {
	case d < time.Second:
		return max(d, 0).Round(time.Millisecond).String()
	case d < time.Hour:
		return d.Round(time.Second).String()
	}
	minutes := int(d.Round(time.Minute).Minutes())
	return fmt.Sprintf("%dh%02dm", minutes/60, minutes%60)
}

func formatTime(unixSeconds int64) string {
	timestamp := time.Unix(unixSeconds, 0)
	return fmt.Sprintf("%s (%s)", timestamp.Format("2006-01-02 15:04:05 MST"), humanize.Time(timestamp))
}

// FormatTokens returns the token counts, and costUSD if it is above 0.
func FormatTokens(input, output int64, costUSD float64) string {
	text := fmt.Sprintf("%s in, %s out", FormatNumber(input), FormatNumber(output))
	if costUSD > 0 {
		text += ", costing " + FormatDollars(costUSD)
	}
	return text
}

// FormatRowError describes one kind of row error.
func FormatRowError(e batch.ErrorCount) string {
	return terminal.EscapeLine(fmt.Sprintf("%s: %s: %s", FormatCount(e.Count, "row"), e.Code, e.Message))
}

// FormatWaiting returns the reason, the scope and the message of w.
func FormatWaiting(w *api.Waiting) string {
	text := string(w.Reason)
	switch {
	case w.Upstream == nil:
	case w.Model != nil:
		text += fmt.Sprintf(" (model %s on upstream %s)", *w.Model, *w.Upstream)
	case w.Scope == batch.ScopeReplica:
		text += fmt.Sprintf(" (a replica of upstream %s)", *w.Upstream)
	case w.Scope == batch.ScopeBatch:
		text += fmt.Sprintf(" (this batch on upstream %s)", *w.Upstream)
	default:
		text += fmt.Sprintf(" (upstream %s)", *w.Upstream)
	}
	if w.Message != "" {
		text += ": " + w.Message
	}
	return terminal.EscapeLine(text)
}

func formatWaitingWithDuration(w *api.Waiting) string {
	times := "for " + FormatDuration(max(time.Since(time.Unix(w.Since, 0)), time.Second))
	if w.NextAttemptAt != nil {
		times += ", next attempt in " + FormatDuration(max(time.Until(time.Unix(*w.NextAttemptAt, 0)), time.Second))
	}
	return FormatWaiting(w) + " [" + times + "]"
}

// FormatState returns b's status, and " (paused)" if it is paused.
func FormatState(b *api.Batch) string {
	if b.Paused {
		return terminal.EscapeLine(string(b.Status)) + " (paused)"
	}
	return terminal.EscapeLine(string(b.Status))
}
