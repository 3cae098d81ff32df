package native

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/service/servicetest"
)

func TestRowsEncodingRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rows, decoded Rows
		last := 0
		for _, step := range rapid.SliceOf(rapid.OneOf(rapid.Just(1), rapid.IntRange(1, 100_000))).Draw(t, "steps") {
			last += step
			rows = append(rows, last)
		}
		text, _ := rows.MarshalText()
		if err := decoded.UnmarshalText(text); err != nil || !slices.Equal(rows, decoded) {
			t.Fatalf("%v was decoded as %v, error %v", rows, decoded, err)
		}
	})
}

func TestRowsEncodingIsStable(t *testing.T) {
	if text, _ := (Rows{1, 2, 3, 7}).MarshalText(); string(text) != "AAMDAQ==" {
		t.Errorf("encoded as %s, expected AAMDAQ==", text)
	}
}

func FuzzRows(f *testing.F) {
	f.Add("AAMDAQ==")
	f.Add("AP////8P")
	f.Fuzz(func(t *testing.T, text string) {
		var rows Rows
		if rows.UnmarshalText([]byte(text)) == nil && (len(rows) > config.MaxPartRows || !slices.IsSorted(rows)) {
			t.Fatalf("decoded %d rows, expected at most MaxPartRows in ascending order", len(rows))
		}
	})
}

func TestLargestPartIsStoredAndStaleWritesAreFenced(t *testing.T) {
	parts := NewPartTable(servicetest.NewEnv(t, config.Default()).Bus)
	ctx := t.Context()
	part := Part{ID: "first", Batch: "batch_1", State: Uploading}
	for i := range config.MaxPartRows {
		part.Rows = append(part.Rows, 1+i*20_000)
	}
	servicetest.Must(t, parts.Add(ctx, &part))
	if err := parts.Add(ctx, &Part{ID: "second", Batch: "batch_1"}); !errors.Is(err, ErrFenced) {
		t.Errorf("Add with a used Number returned %v, expected ErrFenced", err)
	}
	closed := part
	creating := part
	closed.State = Closed
	creating.State = Creating
	_, err := parts.Replace(ctx, closed)
	servicetest.Must(t, err)
	if _, err := parts.Replace(ctx, creating); !errors.Is(err, ErrFenced) {
		t.Errorf("Replace with a stale Version returned %v, expected ErrFenced", err)
	}
	stored, err := parts.ListByBatch(ctx, "batch_1")
	servicetest.Must(t, err)
	if len(stored) != 1 || stored[0].State != Closed || !slices.Equal(stored[0].Rows, part.Rows) {
		t.Errorf("%d parts are stored, expected one Closed part with the original rows", len(stored))
	}
}
