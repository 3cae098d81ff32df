package dispatch

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/internal/billingmodel"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/promptcache"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// cacheWorkload is rows for an Anthropic upstream, each with a system prompt, a document and a question.
type cacheWorkload struct {
	systemBytes, documentBytes int
	groupSizes                 []int // the rows on each document
	meter                      *billingmodel.Meter
	latency                    time.Duration // after the meter's prefill
	// override, if set, may respond to a call in place of the meter.
	override func(c recordedCall) (_ upstream.Outcome, latency time.Duration)
}

// runCacheWorkload returns when every row has succeeded, with the cost as a share of the list price.
func (f *fixture) runCacheWorkload(w cacheWorkload) float64 {
	f.main.Type = config.TypeAnthropic
	client := upstream.NewClient(f.main, 1<<20)
	f.start(func(c recordedCall) (upstream.Outcome, time.Duration) {
		if c.request == nil { // a control request
			return newOutcome(upstream.Succeeded), 0
		}
		if w.override != nil {
			if outcome, latency := w.override(c); latency > 0 {
				return outcome, latency
			}
		}
		path, body, _ := client.Prepare(c.request)
		usage, err := w.meter.Bill(billingmodel.Request{Path: path, Body: string(body)})
		if err != nil || billingmodel.ReadText(string(body)) != billingmodel.ReadText(string(c.request.Body)) {
			f.Errorf("row %d has the error %v, or another text", c.row, err)
		}
		response := `{"content":[{"type":"text","text":"a"}],"stop_reason":"end_turn",` + usage + `}`
		return client.ParseResponse(c.request, 200, "", []byte(response)), w.meter.Prefill + w.latency
	})
	rowCount := f.publishDocuments(w)
	for deadline := time.Now().Add(12 * time.Hour); len(f.store.list()) < rowCount; f.advanceClock(time.Second) {
		if time.Now().After(deadline) {
			f.Fatalf("%d of %d rows have a result", len(f.store.list()), rowCount)
		}
	}
	totals := w.meter.GetTotals()
	f.assertEqual("billed calls", totals.Calls, rowCount)
	return totals.USD / totals.ListUSD
}

// publishDocuments publishes one message for each document, and returns the number of rows.
func (f *fixture) publishDocuments(w cacheWorkload) int {
	var bodies []string
	for document, size := range w.groupSizes {
		for range size {
			body := fmt.Sprintf(
				`{"model":"m","max_tokens":9,"row":%d,"system":"%s.","messages":[{"role":"user","content":"%d %s%[1]d?"}]}`,
				len(bodies)+1,
				strings.Repeat("rule ", w.systemBytes/5),
				document,
				strings.Repeat("text ", w.documentBytes/5),
			)
			bodies = append(bodies, body)
		}
	}
	input := promptcache.Input{RowCount: len(bodies), ForEachRow: func(visit func(int, string, []byte)) error {
		for index, body := range bodies {
			visit(index, endpoint.Messages, []byte(body))
		}
		return nil
	}}
	grouping, _ := promptcache.GroupRows(f.main, input, 2)
	grouping = cmp.Or(grouping, &promptcache.Grouping{Groups: make([]*promptcache.Group, len(bodies))})
	number := 0
	for _, size := range w.groupSizes {
		message := newMessage(1, 0)
		for range size {
			line := fmt.Appendf(nil, `{"custom_id":"r%d","url":"/v1/messages","body":%s}`, number, bodies[number])
			prefixes := grouping.Groups[number].ListPrefixes()
			number++
			message.data = bus.Row{Number: number, CachePrefixes: prefixes, Size: len(line), Line: line}.Append(message.data)
		}
		f.publish(message)
	}
	return number
}

func (f *fixture) assertAtMost(name string, actual, limit float64) {
	f.Helper()
	if actual > limit+1e-9 {
		f.Errorf("%s: %.4f, expected at most %v", name, actual, limit)
	}
}

func TestNoWorkloadCostsMoreThanUnmarked(t *testing.T) {
	for seed := range uint64(30) {
		runTest(t, func(f *fixture) {
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(values ...int) int { return values[random.IntN(len(values))] }
			f.main.MaxConcurrency = pick(1, 4, 64)
			f.main.RequestsPerMinute = pick(0, 0, 2, 30)
			w := cacheWorkload{
				systemBytes:   pick(0, 1000, 2040, 4200),
				documentBytes: pick(50, 1600, 2100, 4000),
				meter: &billingmodel.Meter{
					MinPrefixTokens: pick(512, 1024),
					Prefill:         time.Duration(pick(1, 8)) * time.Second,
				},
				latency: time.Duration(pick(0, 3, 20)) * time.Second,
			}
			for range pick(1, 2, 6) {
				w.groupSizes = append(w.groupSizes, pick(1, 2, 2, 3, 5))
			}
			f.assertAtMost(fmt.Sprint("the cost with seed ", seed), f.runCacheWorkload(w), 1)
		})
	}
}

func TestGroupsWaitForTheirFirstRowWhileOthersRun(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.MaxConcurrency = 8
		meter := &billingmodel.Meter{Prefill: time.Second}
		share := f.runCacheWorkload(cacheWorkload{documentBytes: 8000, groupSizes: []int{10, 10, 10}, meter: meter})
		f.assertAtMost("the cost", share, 0.23) // 0.215 is possible
		calls := f.listCalls()
		f.assertEqual("the start of the third first row", calls[2].startedAt, calls[0].startedAt)
		f.assertEqual("the wait of the next row", calls[3].startedAt.Sub(calls[0].startedAt), time.Second)
	})
}

func TestAnotherRowReplacesTheFirst(t *testing.T) {
	for name, test := range map[string]struct {
		kind            upstream.Kind
		latency         time.Duration
		expectedStartAt time.Duration // of the second call
	}{
		"it fails": {upstream.ServerError, time.Second, time.Second},
		"it hangs": {upstream.ConnectionLost, time.Minute, 10 * time.Second},
	} {
		runTest(t, func(f *fixture) {
			f.main.MaxConcurrency = 8
			w := cacheWorkload{documentBytes: 8000, groupSizes: []int{10}, meter: &billingmodel.Meter{Prefill: time.Second}}
			w.override = func(c recordedCall) (upstream.Outcome, time.Duration) {
				if c.row == 1 && c.attempt == 1 {
					return newOutcome(test.kind), test.latency
				}
				return upstream.Outcome{}, 0
			}
			f.assertAtMost(name+": the cost", f.runCacheWorkload(w), 0.23)
			calls := f.listCalls()
			f.assertEqual(name+": the second start", calls[1].startedAt.Sub(calls[0].startedAt), test.expectedStartAt)
		})
	}
}

func TestMarkingStopsIfEntriesExpireBetweenRows(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.MaxConcurrency = 1
		meter := new(billingmodel.Meter)
		w := cacheWorkload{documentBytes: 5000, groupSizes: []int{3, 2}, meter: meter, latency: 6 * time.Minute}
		f.assertAtMost("the cost", f.runCacheWorkload(w), 1.05) // only the first row writes
	})
}

func TestMarkingStopsIfEntriesAreNeverRead(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.Type = config.TypeAnthropic
		f.start(func(recordedCall) (upstream.Outcome, time.Duration) {
			outcome := newOutcome(upstream.Succeeded)
			outcome.Usage = batch.Usage{Input: 1000, CacheWrite: 1000}
			return outcome, time.Second
		})
		f.publishDocuments(cacheWorkload{documentBytes: 5000, groupSizes: []int{20}})
		f.advanceClock(time.Minute)
		f.assertResults(counts{"m/1": 20})
		for _, c := range f.listCalls()[7:] {
			f.assertEqual(fmt.Sprint("the markers of row ", c.row), len(c.request.Cache.Prefixes), 0)
		}
	})
}

func TestPauseRequeuesRowsThatWaitForTheCache(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.Type = config.TypeAnthropic
		f.start(succeedAfter(5 * time.Second))
		f.publishDocuments(cacheWorkload{documentBytes: 5000, groupSizes: []int{5}})
		f.advanceClock(time.Second)
		f.updateRecord(func(record *batch.Record, now time.Time) error { return record.Pause(now) })
		f.advanceClock(time.Minute)
		f.assertCallCount(1)
		f.assertAcks(counts{"requeue": 1})
	})
}
