package packing

import (
	"testing"

	"github.com/barge/barge/executor/internal/costing"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

func TestValidVectorsOfAnUnfinishedResponseAreKeptUnlessRedacted(t *testing.T) {
	for _, isVerbatim := range []bool{true, false} {
		outcome := newSuccess(`{"data":[{"index":1,"embedding":[null]},{"index":0,"embedding":[1]}]}`)
		outcome.Fail(upstream.ServerError, "unfinished", protocol.ErrUnfinished)
		outcome.IsBodyVerbatim = isVerbatim
		rowOutcomes := SplitOutcome(outcome, parseRequests(t, `"a"`, `"b"`))
		isKept := rowOutcomes[0].Kind == upstream.Succeeded && outcome.Kind == upstream.Succeeded &&
			string(rowOutcomes[0].Response.Body) == `{"data":[{"index":0,"embedding":[1]}]}`
		if isKept != isVerbatim || rowOutcomes[1].Kind != upstream.ServerError {
			t.Errorf("IsBodyVerbatim %t: got %+v", isVerbatim, rowOutcomes)
		}
	}
}

// endFirstCall returns the rows in the next call, after one of 32 rows with kind and invalidCount invalid vectors.
func endFirstCall(kind upstream.Kind, invalidCount int) (rowCount int) {
	sizer := NewSizer()
	rows := make([]*Row, initialInputs)
	for i := range rows {
		rows[i] = &Row{HasInvalidVector: i < invalidCount}
	}
	sizer.EndCall(sizer.StartCall(Size{Inputs: len(rows), Bytes: 3200}, len(rows)), rows, &upstream.Outcome{Kind: kind})
	return sizer.GetCapacity(Size{Inputs: 256, Bytes: maxBytes}, maxResponseBytes).CountRows(Size{Inputs: 1, Bytes: 100})
}

func TestCallsShrinkAfterATimeoutOrManyInvalidVectors(t *testing.T) {
	for _, test := range []struct {
		kind                   upstream.Kind
		invalidCount, expected int
	}{
		{kind: upstream.TimedOut, expected: 2},
		{kind: upstream.Succeeded, invalidCount: 16, expected: 16},
		{kind: upstream.Succeeded, invalidCount: 1, expected: 64},
	} {
		if actual := endFirstCall(test.kind, test.invalidCount); actual != test.expected {
			t.Errorf("%+v: the next call has %d rows", test, actual)
		}
	}
}

func TestEmbeddingsAreEstimatedFromTheirInputs(t *testing.T) {
	for input, expected := range map[string]int64{`"12345678"`: 2, `["1234","1234"]`: 2, `[10000,20000,30000]`: 3} {
		body := []byte(`{"model":"some-embedding-model","input":` + input + `}`)
		answered := costing.EstimateResponseUsage(newSuccess(`{}`), endpoint.Embeddings, body)
		unanswered := costing.EstimateUnansweredUsage(&upstream.Outcome{UnansweredCount: 1}, endpoint.Embeddings, body)
		if answered.Input != expected || unanswered.Input != expected {
			t.Errorf("input %s: got %d and %d tokens, expected %d", input, answered.Input, unanswered.Input, expected)
		}
	}
}
