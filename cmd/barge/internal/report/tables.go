package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/api"
)

type table struct{ *tabwriter.Writer }

func newTable(w io.Writer, header ...string) table {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	t.addRow(header...)
	return t
}

func (t table) addRow(cells ...string) {
	for i, cell := range cells {
		cells[i] = terminal.EscapeLine(cell)
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

func (t table) flush() { _ = t.Flush() } // write errors are ignored, as with fmt.Fprintln

// PrintBatches prints a table of batches.
func PrintBatches(w io.Writer, batches []api.Batch) {
	t := newTable(
		w,
		"ID",
		"NAME",
		"WORKSPACE",
		"KEY",
		"STATUS",
		"SUCCEEDED",
		"FAILED",
		"COST",
		"CREATED",
		"WAITING",
		"DETAILS",
		"METADATA",
	)
	for _, b := range batches {
		cost := "-"
		waiting := "-"
		if b.CostUSD > 0 {
			cost = FormatDollars(b.CostUSD)
		}
		if b.Waiting != nil {
			waiting = string(b.Waiting.Reason)
		}
		counts := b.RequestCounts
		succeeded := FormatNumber(counts.Completed) + "/" + FormatNumber(counts.Total)
		details := strings.Join(append(FormatIncomplete(b.IncompleteCounts), FormatUnsent(&b)...), ", ")
		name, metadata := formatLabels(&b)
		t.addRow(
			b.ID,
			name,
			b.Workspace,
			cmp.Or(b.KeyName, "-"),
			FormatState(&b),
			succeeded,
			FormatNumber(CountDeadLetters(&b)),
			cost,
			humanize.Time(time.Unix(b.CreatedAt, 0)),
			waiting,
			cmp.Or(details, "-"),
			metadata,
		)
	}
	t.flush()
}

// PrintUpstreams prints a table of upstreams, and one of their replicas.
func PrintUpstreams(w io.Writer, upstreams []api.Upstream) {
	t := newTable(w, "NAME", "TYPE", "STATE", "IN FLIGHT", "LIMIT", "CEILING", "ROWS/S", "EXECUTORS", "WAITING")
	for _, u := range upstreams {
		waiting := "-"
		if u.Waiting != nil {
			waiting = formatWaitingWithDuration(u.Waiting)
		}
		t.addRow(u.Name, u.Type, u.State,
			FormatNumber(u.InFlight), FormatNumber(u.Concurrency), FormatNumber(u.MaxConcurrency),
			fmt.Sprintf("%.1f", u.RowsPerSecond), FormatNumber(u.Executors), waiting)
	}
	t.flush()
	if slices.ContainsFunc(upstreams, func(u api.Upstream) bool { return len(u.Replicas) > 0 }) {
		fmt.Fprintln(w)
		printReplicas(w, upstreams)
	}
}

func printReplicas(w io.Writer, upstreams []api.Upstream) {
	t := newTable(w, "UPSTREAM", "REPLICA", "STATE", "IN FLIGHT", "LIMIT", "RUNNING", "QUEUED", "CACHE HITS")
	for _, u := range upstreams {
		for _, replica := range u.Replicas {
			running := "-"
			queued := "-"
			hitRate := "-"
			if replica.Load != nil {
				running = FormatNumber(replica.Load.Running)
				queued = FormatNumber(replica.Load.Waiting)
			}
			if replica.CacheHitRate != nil {
				hitRate = fmt.Sprintf("%.0f%%", 100**replica.CacheHitRate)
			}
			t.addRow(u.Name, replica.Address, replica.State,
				FormatNumber(replica.InFlight), FormatNumber(replica.Concurrency), running, queued, hitRate)
		}
	}
	t.flush()
}

// PrintUsage prints a table of usage by day and model, and the workspace's spend and budget.
func PrintUsage(w io.Writer, usage *api.UsageReport) {
	t := newTable(w, "DAY", "MODEL", "ROWS", "INPUT", "CACHED", "OUTPUT", "COST")
	for _, day := range usage.Data {
		tokens := day.Usage
		t.addRow(day.Day, day.Model, FormatNumber(day.Rows), FormatNumber(tokens.InputTokens),
			FormatNumber(tokens.InputTokensDetails.CachedTokens), FormatNumber(tokens.OutputTokens), FormatDollars(day.CostUSD))
	}
	t.flush()
	period := "in all"
	budget := "and has no budget"
	if usage.BudgetPeriod == "month" {
		period = "this month"
	}
	if usage.BudgetUSD != nil {
		budget = "of a budget of " + FormatDollars(*usage.BudgetUSD)
	}
	fmt.Fprintf(w, "The workspace %s has spent %s %s, %s.\n", terminal.EscapeLine(usage.Workspace),
		FormatDollars(usage.SpentUSD), period, budget)
	printLimits(w, usage)
}
