package batch_test

import (
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/batch"
)

func TestEndedBatchIsImmutableAndCancelIsFinal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := time.Unix(1_800_000_000, 0)
		r := &batch.Record{Total: 10, CompletionWindow: "1m"}
		r.Start(now)
		var ended *batch.Record
		isCancelled := false
		t.Repeat(map[string]func(*rapid.T){
			"wait":     func(*rapid.T) { now = now.Add(40 * time.Second) },
			"pause":    func(*rapid.T) { _ = r.Pause(now) },
			"resume":   func(*rapid.T) { r.Resume(now, now) },
			"priority": func(t *rapid.T) { _ = r.SetPriority(rapid.IntRange(-5, 5).Draw(t, "priority")) },
			"window":   func(*rapid.T) { _ = r.SetWindow("1h") },
			"cancel":   func(*rapid.T) { isCancelled = r.Cancel(now) == nil || isCancelled },
			"expire":   func(*rapid.T) { r.Expire(now) },
			"fail":     func(*rapid.T) { r.Fail("gone", now) },
			"progress": func(t *rapid.T) {
				r.UpdateProgress(batch.Totals{Succeeded: rapid.IntRange(0, 10).Draw(t, "done")})
			},
			"finalize": func(*rapid.T) { r.Finalize(batch.Totals{Succeeded: 10}, now) },
			"end": func(t *rapid.T) {
				notRun := 0
				if r.FinalStatus != "" {
					notRun = rapid.IntRange(0, 10).Draw(t, "not run")
				}
				r.End(batch.Totals{Succeeded: 10 - notRun, NotRun: notRun}, "out", now.String(), now)
				if ended == nil {
					ended = new(*r)
				}
			},
			"": func(t *rapid.T) {
				if ended != nil && (!reflect.DeepEqual(r, ended) || !r.Status.HasEnded()) {
					t.Fatalf("%+v became %+v", ended, r)
				}
				if isCancelled && (r.IsRunnable(now) || r.Status != batch.Cancelling && r.Status != batch.Cancelled) {
					t.Fatalf("after a cancel it is %s", r.Status)
				}
				if r.Status == batch.Completed && r.NotRun > 0 || r.Status == batch.Expired && r.NotRun == 0 {
					t.Fatalf("%s with %d rows not run", r.Status, r.NotRun)
				}
			},
		})
	})
}

func TestParseWindowRoundTrips(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"1s": time.Second, "24h": 24 * time.Hour, "1d12h": 36 * time.Hour, "30d": batch.MaxWindow,
		"": 0, "999ms": 0, "31d": 0, "-1d": 0, "1d-23h": 0, "d": 0, "soon": 0, "99999999999d": 0,
	} {
		got, err := batch.ParseWindow(text)
		if got != expected || (err == nil) != (expected != 0) {
			t.Errorf("%q: got %v and error %v, expected %v", text, got, err, expected)
		}
		if reparsed, _ := batch.ParseWindow(batch.FormatWindow(got)); reparsed != got {
			t.Errorf("%v is written as %q", got, batch.FormatWindow(got))
		}
	}
}
