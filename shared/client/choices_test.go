package client

import (
	"reflect"
	"slices"
	"testing"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
)

func TestChoicesReturnsEveryOutput(t *testing.T) {
	t.Parallel()
	for body, expected := range map[string][]string{
		`{"choices":[{"message":{"content":"a"},"finish_reason":"stop","stop_reason":7},
			{"message":{"content":null},"finish_reason":"length"},
			{"message":{"content":[{"type":"text","text":"b"},
				{"type":"text","text":"c"}]}}]}`: {"a/stop", "/length", "bc/"},
		`{"choices":[{"text":"a"},{"text":"b"}]}`:                                               {"a/", "b/"},
		`{"content":[{"type":"thinking"},{"type":"text","text":"a"}],"stop_reason":"end_turn"}`: {"a/end_turn"},
		`{"text":{"format":{}},"output":[{"type":"reasoning","content":[{"type":"reasoning_text","text":"x"}]},
			{"type":"message","content":[{"type":"output_text","text":"a"}]}]}`: {"a/"},
		`{"data":[{"embedding":[1]}]}`: nil,
		`{"error":{"message":"no"}}`:   nil,
	} {
		var got []string
		for _, choice := range (&Result{Response: &Response{Body: JSON(body)}}).Choices() {
			got = append(got, choice.Text+"/"+choice.FinishReason)
			if !choice.JSON.IsValid() {
				t.Errorf("%s: a choice has the invalid JSON %q", body, choice.JSON)
			}
		}
		if !slices.Equal(got, expected) {
			t.Errorf("%s: got %q, expected %q", body, got, expected)
		}
	}
}

func decodeLine(t *testing.T, line result.Line) *Result {
	t.Helper()
	line.CustomID = []byte(`"a"`)
	decoded := &Result{}
	if err := decode(line.Encode(), decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestResultHasExactlyOneOutcome(t *testing.T) {
	t.Parallel()
	for _, testCase := range []struct {
		line     result.Line
		expected [3]bool
	}{
		{result.Line{Response: &result.Response{Status: 200, Body: []byte("{}")}}, [3]bool{true, false, false}},
		{result.Line{Error: &result.Error{Code: result.CodeSkipped}}, [3]bool{false, true, false}},
		{result.Line{Error: &result.Error{Code: result.CodeCancelled}}, [3]bool{false, false, true}},
		{result.Line{Response: &result.Response{Status: 400, Body: []byte("{}")}}, [3]bool{false, false, true}},
	} {
		decoded := decodeLine(t, testCase.line)
		if got := [3]bool{decoded.Succeeded(), decoded.Skipped(), decoded.Failed()}; got != testCase.expected {
			t.Errorf("%+v: succeeded, skipped and failed are %v, expected %v", decoded, got, testCase.expected)
		}
	}
}

func TestGenerationHasIncompleteKindAndRouteHash(t *testing.T) {
	t.Parallel()
	for kind, expected := range map[batch.IncompleteKind]IncompleteKind{
		batch.IncompleteNone: "", batch.IncompleteTruncated: Truncated, batch.IncompleteEmpty: Empty,
		batch.IncompleteRefused: Refused, batch.IncompleteFiltered: Filtered,
	} {
		got := decodeLine(t, result.Line{Generation: result.Generation{Incomplete: kind, RouteHash: "r"}}).Generation
		if got != (Generation{Incomplete: expected, RouteHash: "r"}) {
			t.Errorf("got %+v, expected the kind %q and the route hash r", got, expected)
		}
	}
}

func TestRequestTypesMatchServerTypes(t *testing.T) {
	t.Parallel()
	checkSubset(t, "listRequest", reflect.TypeFor[listRequest](), reflect.TypeFor[api.ListBatchesRequest]())
	checkSubset(t, "cancelRequest", reflect.TypeFor[cancelRequest](), reflect.TypeFor[api.CancelBatchRequest]())
}
