// Package progress displays a batch's progress: as a bar on a terminal, and
// as plain lines elsewhere.
package progress

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

const (
	barWidth        = 14
	barPaddingWidth = len(" 100% ||  ")
	minLineInterval = 2 * time.Second // between plain lines; the interval doubles up to maxLineInterval
	maxLineInterval = 30 * time.Second
)

// Display draws on one file, from one goroutine.
type Display struct {
	out   *os.File
	bar   *progressbar.ProgressBar // nil until the first draw, and if out is not a terminal
	meter rateMeter

	startedAt, nextLineAt time.Time
	lastMessage           string
	lastWaitReason        batch.WaitReason
}

// New returns a Display that has drawn nothing yet.
func New(out *os.File) *Display {
	now := time.Now()
	return &Display{out: out, startedAt: now, nextLineAt: now.Add(minLineInterval)}
}

// Show draws a batch's state. It prints a line when the wait reason changes.
func (d *Display) Show(b *api.Batch) {
	now := time.Now()
	counts := b.RequestCounts
	doneCount := counts.Completed + counts.Failed
	d.meter.addSample(now, doneCount-int(b.Savings.ReusedRows)) // those finish at once, before the others start
	if b.Waiting == nil {
		d.lastWaitReason = ""
	} else if b.Waiting.Reason != d.lastWaitReason && b.Waiting.Reason != batch.WaitQueued {
		d.lastWaitReason = b.Waiting.Reason
		d.PrintMessage("Waiting: " + report.FormatWaiting(b.Waiting))
	}
	text := formatProgress(b, d.meter.rate(now))
	width, _, err := term.GetSize(int(d.out.Fd()))
	if err == nil && width > barPaddingWidth+barWidth && os.Getenv("TERM") != "dumb" {
		d.drawBar(doneCount, counts.Total, text[:min(len(text), width-barPaddingWidth-barWidth)])
	} else if now.After(d.nextLineAt) && !b.Status.HasEnded() {
		d.nextLineAt = now.Add(min(now.Sub(d.startedAt), maxLineInterval))
		fmt.Fprintf(d.out, "%d%% %s\n", 100*doneCount/max(counts.Total, 1), text)
	}
}

func (d *Display) drawBar(doneCount, total int, text string) {
	if d.bar == nil {
		d.bar = progressbar.NewOptions(max(total, 1), progressbar.OptionSetWriter(d.out),
			progressbar.OptionSetWidth(barWidth), progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionUseANSICodes(true))
	}
	_ = d.bar.Set(doneCount) // a closed terminal must not stop the run
	d.bar.Describe(text)
}

// PrintMessage prints a line above the bar, unless it was the last one printed.
func (d *Display) PrintMessage(text string) {
	if text != d.lastMessage {
		d.lastMessage = text
		d.Clear()
		fmt.Fprintln(d.out, terminal.EscapeLine(text))
	}
}

// Clear removes the bar until the next Show.
func (d *Display) Clear() {
	if d.bar != nil {
		_ = d.bar.Clear() // as in drawBar
	}
}

// formatProgress puts the most important values first, since a narrow terminal truncates the text.
func formatProgress(b *api.Batch, rate float64) string {
	counts := b.RequestCounts
	remainingCount := counts.Total - counts.Completed - counts.Failed
	parts := []string{
		fmt.Sprintf("%d/%d", counts.Total-remainingCount, counts.Total), fmt.Sprintf("%d failed", report.CountDeadLetters(b)),
	}
	parts = slices.Concat(parts, report.FormatIncomplete(b.IncompleteCounts), report.FormatUnsent(b))
	switch {
	case b.Waiting != nil:
		parts = append(parts, "waiting: "+terminal.EscapeLine(string(b.Waiting.Reason)))
	case rate > 0:
		remaining := time.Duration(min(float64(remainingCount)/rate, 1e9)+1) * time.Second
		parts = append(parts, formatRate(rate), report.FormatDuration(remaining)+" left")
	}
	parts = append(parts, formatSI(float64(b.Usage.TotalTokens))+" tokens")
	if b.CostUSD > 0 {
		parts = append(parts, report.FormatDollars(b.CostUSD))
	}
	return strings.Join(parts, ", ")
}

func formatRate(rate float64) string {
	if rate < 1 {
		return fmt.Sprintf("%.1f/min", 60*rate)
	}
	return formatSI(rate) + "/s"
}

func formatSI(n float64) string { return strings.ReplaceAll(humanize.SIWithDigits(n, 1, ""), " ", "") }
