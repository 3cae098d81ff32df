//go:build unix

package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const cronRow = "tick"

// history is what the clients, the upstream and the webhook receiver observed. The checker reads nothing else, and
// shares no code with Barge.
type history struct {
	batches           []*batchHistory
	listedIDs         []string            // every batch that Barge lists at the end
	eventTypesByBatch map[string][]string // of the received webhooks
	callsByRow        map[string]int      // counted by the upstream

	templateID          string
	firstTick, nextTick int64   // in Unix seconds; nextTick was still in the future at the end
	runCreationTimes    []int64 // of the template's runs, in Unix seconds

	repeatedCallTimes []time.Time // the start of each call that was later repeated, ascending
	lossyFaultRanges  []timeRange
}

// A timeRange is the duration of a fault that may lose responses.
type timeRange struct{ from, to time.Time }

const (
	// A row is in flight from its call until its result is stored. Up to concurrency rows have a call open, and as
	// many wait for storage.
	maxRowsInFlight = 2 * concurrency
	// maxInFlightDuration bounds the call and the write together, on a loaded machine.
	maxInFlightDuration = 10 * time.Second
)

// A batchHistory is what a client observed of one acknowledged batch.
type batchHistory struct {
	id             string
	rowIDs         []string
	input          string        // the file's content; empty for inline rows
	isCancelled    bool          // Barge acknowledged a cancel
	partialResults string        // results that were read before the batch ended
	first, last    batchSnapshot // once it had ended, and after the last fault
}

type batchSnapshot struct {
	batch, output, errors string
	hasUnresolvedFile     bool // a referenced file was missing or had other content
}

func (h history) clone() history {
	h.batches = slices.Clone(h.batches)
	h.listedIDs = slices.Clone(h.listedIDs)
	h.runCreationTimes = slices.Clone(h.runCreationTimes)
	h.eventTypesByBatch = maps.Clone(h.eventTypesByBatch)
	h.callsByRow = maps.Clone(h.callsByRow)
	h.repeatedCallTimes = slices.Clone(h.repeatedCallTimes)
	for i, b := range h.batches {
		h.batches[i] = new(*b)
	}
	return h
}

type violations []string

func (v *violations) addUnless(condition bool, format string, args ...any) {
	if !condition {
		*v = append(*v, fmt.Sprintf(format, args...))
	}
}

func (h history) check() violations {
	v := slices.Concat(h.checkWebhooks(), h.checkTicks())
	known := []string{h.templateID}
	for _, b := range h.batches {
		known = append(known, b.id)
		v = slices.Concat(v, b.checkEnd(), b.checkRows(h.callsByRow))
	}
	v.addUnless(slices.Equal(slices.Sorted(slices.Values(known)), slices.Sorted(slices.Values(h.listedIDs))),
		"the list of batches has %d, but %d were acknowledged", len(h.listedIDs), len(known))
	return append(v, h.checkRepeats()...)
}

// checkRepeats attributes each repeated call to a fault during which its row was in flight.
func (h history) checkRepeats() (v violations) {
	faults := slices.SortedFunc(slices.Values(h.lossyFaultRanges), func(a, b timeRange) int { return a.to.Compare(b.to) })
	charged := make([]int, len(faults))
	for _, calledAt := range h.repeatedCallTimes {
		explained := false
		for i, w := range faults {
			explained = charged[i] < maxRowsInFlight && calledAt.After(w.from.Add(-maxInFlightDuration)) &&
				calledAt.Before(w.to.Add(maxInFlightDuration))
			if explained {
				charged[i]++
				break
			}
		}
		v.addUnless(explained, "no fault explains that a call of %s was repeated", calledAt.Format(time.StampMilli))
	}
	return v
}

func (b *batchHistory) status() string { return gjson.Get(b.last.batch, "status").Str }

func (b *batchHistory) checkEnd() (v violations) {
	expected := "completed"
	if b.isCancelled {
		expected = "cancelled"
	}
	v.addUnless(b.status() == expected, "%s should have ended as %s: %s", b.id, expected, b.last.batch)
	v.addUnless(b.first == b.last, "%s changed after it had ended: from %s to %s", b.id, b.first.batch, b.last.batch)
	v.addUnless(!b.first.hasUnresolvedFile && !b.last.hasUnresolvedFile, "%s names a file that does not resolve", b.id)
	return v
}

func (b *batchHistory) checkRows(calls map[string]int) (v violations) {
	lines := map[string][]string{}
	succeededCount := 0
	tokens := int64(0)
	for line := range strings.Lines(b.last.output) {
		row := gjson.Get(line, "custom_id").Str
		body := gjson.Get(line, "response.body")
		lines[row] = append(lines[row], line)
		succeededCount++
		tokens += body.Get("usage.total_tokens").Int()
		isKnownResponse := false
		for attempt := range calls[row] {
			isKnownResponse = isKnownResponse || body.Get("choices.0.message.content").Str == formatResponseText(row, attempt+1)
		}
		v.addUnless(isKnownResponse, "%s has a response that the upstream never sent", row)
	}
	for line := range strings.Lines(b.last.errors) {
		row := gjson.Get(line, "custom_id").Str
		lines[row] = append(lines[row], line)
		v.addUnless(b.isCancelled && gjson.Get(line, "error.code").Str == "batch_cancelled", "%s failed: %s", row, line)
	}
	for _, row := range b.rowIDs {
		v.addUnless(len(lines[row]) == 1, "%s has %d results", row, len(lines[row]))
	}
	v.addUnless(len(lines) <= len(b.rowIDs), "%s has results for rows of another batch", b.id)
	for line := range strings.Lines(b.partialResults) {
		v.addUnless(
			slices.Contains(lines[gjson.Get(line, "custom_id").Str], line),
			"%s lost or changed a result: %.200s",
			b.id,
			line,
		)
	}
	sums := fmt.Sprintf("[%d,%d,%d,%d]", len(b.rowIDs), succeededCount, len(b.rowIDs)-succeededCount, tokens)
	const totalsPath = "[request_counts.total,request_counts.completed,request_counts.failed,usage.total_tokens]"
	totals := gjson.Get(b.last.batch, totalsPath).Raw
	v.addUnless(totals == sums, "%s has files that add up to %s: %s", b.id, sums, b.last.batch)
	return v
}

func (h history) checkWebhooks() (v violations) {
	for _, b := range h.batches {
		ends := slices.Compact(
			slices.DeleteFunc(slices.Clone(h.eventTypesByBatch[b.id]), func(kind string) bool { return kind == "batch.queued" }),
		)
		v.addUnless(
			slices.Equal(ends, []string{"batch." + b.status()}),
			"%s is %s, but its webhooks were %v",
			b.id,
			b.status(),
			ends,
		)
	}
	return v
}

func (h history) checkTicks() (v violations) {
	runs := map[int64]int{}
	for _, created := range h.runCreationTimes {
		runs[created/60*60]++
	}
	for tick := h.firstTick; tick < h.nextTick; tick += 60 {
		v.addUnless(runs[tick] > 0, "the tick at %d did not run", tick)
	}
	for tick, n := range runs {
		v.addUnless(n == 1 && tick >= h.firstTick, "the tick at %d ran %d times", tick, n)
	}
	return v
}
