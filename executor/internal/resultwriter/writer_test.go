package resultwriter

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/telemetry"
)

type memoryStore struct {
	results    []result.Result
	groupCount int
	err        error
}

func (s *memoryStore) StoreResults(_ context.Context, _ string, _ []int, group []byte) error {
	if s.err != nil {
		return s.err
	}
	s.groupCount++
	return new(result.Group).Each(group, func(r *result.Result, _ []byte) error {
		s.results = append(s.results, *r)
		return nil
	})
}

func (s *memoryStore) OffloadLine(_ context.Context, _ string, r *result.Result) error {
	r.Large = batch.BlobRef{ID: "blob", Bytes: int64(len(r.Line))}
	r.Line = nil
	return s.err
}

func newWriter(store Store) *Writer {
	record := &batch.Record{ID: "batch_1"}
	return New(store, config.NewLive(config.Default()), record.ID, telemetry.Service{}.NewGenerations(record))
}

func newRow(number, responseBytes int) *Row {
	body := strconv.Quote(strings.Repeat("x", responseBytes))
	return &Row{
		Line:    &rows.Line{CustomID: []byte(`"id"`), Model: "own", Body: []byte("{}")},
		Outcome: &upstream.Outcome{Response: result.Response{Status: 200, Body: []byte(body)}},
		Retry:   retrypolicy.State{Row: number},
	}
}

func mustAdd(t *testing.T, w *Writer, row *Row) {
	t.Helper()
	if err := w.Add(t.Context(), row); err != nil {
		t.Fatal(err)
	}
}

func mustFlush(t *testing.T, w *Writer, expectedRows ...int) {
	t.Helper()
	storedRows, err := w.Flush(t.Context())
	if err != nil || !slices.Equal(storedRows, expectedRows) {
		t.Fatalf("Flush = %v, %v; expected %v", storedRows, err, expectedRows)
	}
}

func TestResultHasTheRouteAndTheTotalsOfAllAttempts(t *testing.T) {
	var store memoryStore
	w := newWriter(&store)
	defer w.Close()
	row := newRow(7, 1)
	row.Retry = retrypolicy.State{Row: 7, Attempts: 3, Usage: batch.Usage{Input: 11}, Cost: 13}
	row.Model = "other"
	row.Upstream = "local"
	row.RouteHash = "hash"
	row.IsFallback = true
	row.Duration = time.Second
	row.Span = &telemetry.Generation{TraceID: "trace"}
	mustAdd(t, w, row)
	mustFlush(t, w, 7)

	stored := store.results[0]
	const fields = "generation.[row,model,upstream,route_hash,fallback,attempts,duration_ms,trace_id,usage.input_tokens]"
	const expected = `[7,"other","local","hash",true,3,1000,"trace",11]`
	if actual := gjson.GetBytes(stored.Line, fields).Raw; actual != expected || stored.Cost != 13 || stored.Failed {
		t.Errorf("stored %s with cost %d, expected %s with cost 13", stored.Line, stored.Cost, expected)
	}
}

func TestLargeLinesAreOffloadedAndGroupsFillUp(t *testing.T) {
	var store memoryStore
	w := newWriter(&store)
	defer w.Close()
	mustAdd(t, w, newRow(1, 4*result.MaxInlineLine))
	for number := 2; number <= 4; number++ {
		if w.IsFull() {
			t.Fatalf("the group is full before row %d", number)
		}
		mustAdd(t, w, newRow(number, result.MaxInlineLine-1000))
	}
	if !w.IsFull() {
		t.Error("the group is not full after three lines of almost MaxInlineLine")
	}
	mustFlush(t, w, 1, 2, 3, 4)
	mustFlush(t, w)
	if store.groupCount != 1 || store.results[0].Large.ID == "" || !bytes.HasPrefix(store.results[1].Line, []byte("{")) {
		t.Errorf("stored %d groups, expected one in which only row 1 is offloaded", store.groupCount)
	}
}

func TestFailedAndUnflushedResultsAreDiscarded(t *testing.T) {
	store := memoryStore{err: errors.New("disk full")}
	w := newWriter(&store)
	if err := w.Add(t.Context(), newRow(1, 2*result.MaxInlineLine)); !errors.Is(err, store.err) {
		t.Errorf("Add returned %v, expected %v", err, store.err)
	}
	mustAdd(t, w, newRow(2, 1))
	if storedRows, err := w.Flush(t.Context()); storedRows != nil || !errors.Is(err, store.err) {
		t.Errorf("Flush = %v, %v; expected %v", storedRows, err, store.err)
	}
	store.err = nil
	mustAdd(t, w, newRow(3, 1))
	mustFlush(t, w, 3)

	mustAdd(t, w, newRow(4, 1))
	w.Close()
	w = newWriter(&store)
	defer w.Close()
	mustFlush(t, w)
}

func TestPanicMakesOnlyItsRowADeadLetter(t *testing.T) {
	var store memoryStore
	w := newWriter(&store)
	defer w.Close()
	malformed := newRow(1, 1)
	malformed.Outcome = nil
	mustAdd(t, w, malformed)
	mustAdd(t, w, newRow(2, 1))
	mustFlush(t, w, 1, 2)
	if code := gjson.GetBytes(store.results[0].Line, "error.code").Str; code != panics.Code || store.results[1].Failed {
		t.Errorf("stored %s and %s, expected %s and a success", store.results[0].Line, store.results[1].Line, panics.Code)
	}
}
