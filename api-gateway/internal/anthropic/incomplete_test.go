package anthropic_test

import (
	"encoding/json/v2"
	"testing"

	"github.com/barge/barge/api-gateway/internal/anthropic"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
)

func TestMessageBatchCountsIncompleteAndSkippedRows(t *testing.T) {
	incomplete := batch.IncompleteCounts{Truncated: 2, Refused: 1}
	record := &batch.Record{Status: batch.Completed, Total: 6, Succeeded: 4, Skipped: 2, Incomplete: incomplete}
	got := anthropic.NewMessageBatch(api.NewBatch(record), "")
	expectedCounts := anthropic.MessageCounts{Succeeded: 4, Errored: 2}
	if got.RequestCounts != expectedCounts || got.IncompleteCounts != incomplete || got.SkippedCount != 2 {
		t.Errorf("got %+v, expected %+v with %+v and 2 skipped", got, expectedCounts, incomplete)
	}
}

func convertLine(t *testing.T, line result.Line) (converted anthropic.MessageResult) {
	t.Helper()
	line.CustomID = []byte(`"a"`)
	encoded := anthropic.AppendResult(nil, line.Encode(), line.Error != nil)
	if err := json.Unmarshal(encoded, &converted, json.RejectUnknownMembers(true)); err != nil {
		t.Fatalf("%s: %v", encoded, err)
	}
	return converted
}

func TestResultNamesIncompleteKind(t *testing.T) {
	response := &result.Response{Status: 200, Body: []byte(`{"generation":{"incomplete":"in the body"}}`)}
	for _, kind := range []batch.IncompleteKind{batch.IncompleteNone, batch.IncompleteTruncated} {
		got := convertLine(t, result.Line{Response: response, Generation: result.Generation{Incomplete: kind}}).Result
		if got.Type != "succeeded" || got.Incomplete != string(kind) {
			t.Errorf("got %+v, expected a success with incomplete %q", got, kind)
		}
	}
}

func TestSkippedRowIsAnInvalidRequest(t *testing.T) {
	got := convertLine(t, result.Line{Error: &result.Error{Code: result.CodeSkipped, Message: "empty"}}).Result
	if got.Type != "errored" || got.Error.Error.Type != "invalid_request_error" {
		t.Errorf("got %+v, expected an invalid_request_error", got)
	}
}
