package packing

import (
	"encoding/json/jsontext"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/costing"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
)

func parseRequests(t *testing.T, inputs ...string) (requests []*Request) {
	t.Helper()
	for _, input := range inputs {
		r := ParseRequest([]byte(`{"model":"m","input":` + input + `,"dimensions":2}`))
		if r == nil {
			t.Fatalf("the input %s cannot share a call", input)
		}
		requests = append(requests, r)
	}
	return requests
}

func newSuccess(body string) *upstream.Outcome {
	return &upstream.Outcome{Response: result.Response{Status: 200, Body: []byte(body)}}
}

func TestMergeRequestsKeepsParametersAndOrder(t *testing.T) {
	for expected, inputs := range map[string][]string{
		`["a\n","b","c","\u0064"]`: {`"a\n"`, `["b", "c"]`, `["\u0064"]`},
		`[[1,2],[3],[4,5]]`:        {`[1,2]`, `[[3],[4,5]]`},
	} {
		expected = `{"model":"m","dimensions":2,"input":` + expected + `}`
		if actual := string(MergeRequests(parseRequests(t, inputs...))); actual != expected {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
}

func TestUnusualInputsGetACallOfTheirOwn(t *testing.T) {
	inputs := []string{`""`, `[]`, `[[]]`, `["a",""]`, `["a",[1]]`, `[1,"a"]`, `null`, `7`, `[{"a":1}]`, `"a","input":"b"`}
	for _, input := range inputs {
		if r := ParseRequest([]byte(`{"input":` + input + `}`)); r != nil {
			t.Errorf("the input %s was parsed as %+v", input, r)
		}
	}
}

func TestRequestsWithOtherParametersOrInputTypesAreIncompatible(t *testing.T) {
	first := ParseRequest([]byte(`{"model":"m","input":"a"}`))
	for body, expected := range map[string]bool{
		`{"input": ["b","c"], "model": "m"}`:                   true,
		`{"model":"m","input":"a","encoding_format":"base64"}`: false,
		`{"model":"n","input":"a"}`:                            false,
		`{"model":"m","input":[1]}`:                            false,
	} {
		if actual := first.IsCompatible(ParseRequest([]byte(body))); actual != expected {
			t.Errorf("IsCompatible(%s) = %t", body, actual)
		}
	}
}

func TestSplitOutcomeMatchesVectorsByIndex(t *testing.T) {
	outcome := newSuccess(`{"object":"list","data":[{"index":2,"embedding":"Ag=="}, {"embedding":[0.10]},` +
		`{"index":1,"embedding":[1]}],"usage":{"prompt_tokens":10,"cost":0.5,"details":{"text":6,"audio":null}}}`)
	outcomes := SplitOutcome(outcome, parseRequests(t, `"a"`, `["b","cc"]`))
	for i, expected := range []string{
		`{"object":"list","data":[{"embedding":[0.10]}],` +
			`"usage":{"prompt_tokens":3,"cost":0.125,"details":{"text":2,"audio":null}}}`,
		`{"object":"list","data":[{"index":0,"embedding":[1]},{"index":1,"embedding":"Ag=="}],` +
			`"usage":{"prompt_tokens":7,"cost":0.375,"details":{"text":4,"audio":null}}}`,
	} {
		if actual := string(outcomes[i].Response.Body); actual != expected || outcomes[i].Kind != upstream.Succeeded {
			t.Errorf("row %d: got %s, expected %s", i, actual, expected)
		}
	}
}

func TestSplitOutcomeRejectsVectorsThatCannotBeMatched(t *testing.T) {
	for _, indexes := range []string{"0", "0 1 2", "0 0", "1 2", "-1 0", "0 1.5", `0 "1"`, "null null"} {
		var items []string
		for index := range strings.FieldsSeq(indexes) {
			items = append(items, `{"embedding":[1],"index":`+index+`}`)
		}
		outcome := newSuccess(`{"data":[` + strings.Join(items, ",") + `]}`)
		outcome.Usage.Input = 4
		for _, actual := range SplitOutcome(outcome, parseRequests(t, `"a"`, `"b"`)) {
			if actual.Kind != upstream.ServerError || string(actual.Response.Body) != "{}" || actual.Usage.Input != 2 {
				t.Errorf("indexes %s: got %+v, expected a billed failure without vectors", indexes, actual)
			}
		}
	}
}

func TestApportionedUsageAddsUp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 18))
	for range 200 {
		var inputs []string
		for range 2 + random.IntN(20) {
			inputs = append(inputs, `"`+strings.Repeat("x", 1+random.IntN(300))+`"`)
		}
		expected := batch.Usage{Input: random.Int64N(1 << random.IntN(41)), Output: random.Int64N(3)}
		expected.Cached = random.Int64N(expected.Input + 1)
		var actual batch.Usage
		for _, part := range SplitOutcome(&upstream.Outcome{Kind: upstream.TimedOut, Usage: expected},
			parseRequests(t, inputs...)) {
			actual.Add(part.Usage)
			if part.Usage.Cached < 0 || part.Usage.Cached > part.Usage.Input {
				t.Fatalf("a part of %+v is %+v", expected, part.Usage)
			}
		}
		if actual != expected {
			t.Fatalf("the parts of %+v add up to %+v", expected, actual)
		}
	}
}

func TestOnlyUnreportedUsageIsEstimated(t *testing.T) {
	for reported, isEstimated := range map[int64]bool{0: true, 1: false} {
		outcome := newSuccess(`{"data":[{"index":0},{"index":1}]}`)
		outcome.Usage.Input = reported
		last := SplitOutcome(outcome, parseRequests(t, `"a"`, `"b"`))[1]
		estimate := costing.EstimateResponseUsage(&last, endpoint.Embeddings, []byte(`{"input":"some text"}`))
		if estimate.Input > 0 != isEstimated {
			t.Errorf("with %d tokens reported for two rows, the second is estimated at %+v", reported, estimate)
		}
	}
}

func FuzzMergeAndSplit(f *testing.F) {
	f.Add(`{"input":"a","user":"u"}`, `{"data":[{"index":1},{"index":0}],"usage":{"a":1e300,"b":3}}`)
	f.Add(`{"input":[[1],[2]]}`, `{"data":[1,2,3,4]}`)
	f.Fuzz(func(t *testing.T, request, response string) {
		r := ParseRequest([]byte(request))
		if r == nil || !jsontext.Value(request).IsValid() || !jsontext.Value(response).IsValid() {
			return
		}
		merged := MergeRequests([]*Request{r, r})
		if !jsontext.Value(merged).IsValid() || int(gjson.GetBytes(merged, "input.#").Int()) != 2*r.Size.Inputs {
			t.Errorf("merged into %s", merged)
		}
		for _, outcome := range SplitOutcome(newSuccess(response), []*Request{r, r}) {
			if outcome.Kind == upstream.Succeeded && !jsontext.Value(outcome.Response.Body).IsValid() {
				t.Errorf("split into %s", outcome.Response.Body)
			}
		}
	})
}

// runRows makes serial calls for rowCount rows of random sizes, and returns how many it took and the largest that
// succeeded.
func runRows(sizer *Sizer, rowCount int, accepts func(Size) bool) (callCount int, largest Size) {
	const responseBytesPerInput, responseLimit = 1000, 200_000
	random := rand.New(rand.NewPCG(2, 18))
	queued := make([]*Row, rowCount)
	for i := range queued {
		queued[i] = &Row{Request: &Request{Size: Size{Inputs: 1, Bytes: 100 + random.IntN(200)}}}
	}
	body := make([]byte, 256*responseBytesPerInput)
	for ; len(queued) > 0; callCount++ {
		capacity := sizer.GetCapacity(Size{Inputs: 256, Bytes: maxBytes}, responseLimit)
		size := queued[0].Size
		count := 1
		for count < len(queued) && queued[count].MayJoin(queued[0], count) && capacity.Admits(size, queued[count].Size) {
			size = size.Plus(queued[count].Size)
			count++
		}
		outcome := upstream.Outcome{Kind: upstream.ServerError}
		if accepts(size) {
			outcome = upstream.Outcome{Response: result.Response{Body: body[:count*responseBytesPerInput]}}
		}
		sizer.EndCall(sizer.StartCall(size, count), queued[:count], &outcome)
		if outcome.Kind == upstream.Succeeded {
			queued = queued[count:]
			largest = Size{Inputs: max(largest.Inputs, size.Inputs), Bytes: max(largest.Bytes, size.Bytes)}
		}
	}
	return callCount, largest
}

func TestSizerFollowsALimitThatChanges(t *testing.T) {
	const rowCount, meanRowBytes = 20_000, 200
	sizer := NewSizer()
	for _, limit := range []Size{{32, maxBytes}, {100, maxBytes}, {256, 4000}, {10, maxBytes}, {256, 20_000}} {
		callCount, _ := runRows(sizer, rowCount, func(size Size) bool { return !size.exceeds(limit) })
		idealCount := rowCount / min(limit.Inputs, limit.Bytes/meanRowBytes)
		description := fmt.Sprintf("limit %+v: %d calls, where %d would do", limit, callCount, idealCount)
		t.Log(description)
		if callCount > idealCount*5/4+maxProbeDelay {
			t.Error(description)
		}
	}
}

func TestSizerKeepsResponsesBelowTheirLimit(t *testing.T) {
	if _, largest := runRows(NewSizer(), 2000, func(Size) bool { return true }); largest.Inputs != 150 {
		t.Errorf("the largest call had %d inputs, expected the 150 that take 3/4 of the limit", largest.Inputs)
	}
}

func TestLargeVectorsBoundTheInputsInProgress(t *testing.T) {
	sizer := NewSizer()
	outcome := &upstream.Outcome{Response: result.Response{Body: make([]byte, 32<<10)}}
	sizer.EndCall(sizer.StartCall(Size{Inputs: 1, Bytes: 1}, 1), []*Row{{}}, outcome)
	if !sizer.HasMemoryFor(2047) || sizer.HasMemoryFor(2048) {
		t.Error("expected room for 2,048 vectors of 32 KiB")
	}
}
