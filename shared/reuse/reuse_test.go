package reuse_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
)

func newBatch(upstream config.Upstream, dedupe batch.Dedupe, lines ...string) reuse.Batch {
	cfg := &config.Config{
		Upstreams: map[string]*config.Upstream{"u": &upstream}, Models: []config.Model{{Name: "*", Upstream: "u"}},
	}
	forEachLine := func(visit func([]byte) error) error {
		for _, line := range lines {
			if err := visit([]byte(line)); err != nil {
				return err
			}
		}
		return nil
	}
	return reuse.Batch{Config: cfg, Endpoint: endpoint.Chat, Dedupe: dedupe, ForEachLine: forEachLine}
}

func formatLine(id, body string) string { return fmt.Sprintf(`{"custom_id":%q,"body":%s}`, id, body) }

func TestWhichRepeatedRequestsShareACall(t *testing.T) {
	for _, test := range []struct {
		parameters string
		upstream   config.Upstream
		dedupe     batch.Dedupe
		url        string
		isShared   bool
	}{
		{parameters: `"temperature":0`, isShared: true},
		{parameters: `"temperature": 0.0,"n":3,"store":false`, isShared: true},
		{parameters: `"temperature":0,"tools":[{"type":"function"},{"name":"f"}]`, isShared: true},
		{parameters: `"input":"a"`, url: endpoint.Embeddings, isShared: true},
		{parameters: `"temperature":1`, dedupe: batch.DedupeAll, isShared: true},
		{parameters: `"temperature":1`, upstream: config.Upstream{ExtraBody: []byte(`{"temperature":0}`)}, isShared: true},
		{parameters: `"temperature":0`, upstream: config.Upstream{ExtraBody: []byte(`{"temperature":1}`)}},
		{parameters: `"temperature":0`, upstream: config.Upstream{Sampling: "drop"}},
		{parameters: `"temperature":0`, dedupe: batch.DedupeOff},
		{parameters: `"temperature":0`, url: endpoint.Images},
		{parameters: `"temperature":null`},
		{parameters: `"temperature":0.1`},
		{parameters: `"seed":7`},
		{parameters: `"metadata":{"temperature":0}`},
		{parameters: `"temperature":0,"store":true`},
		{parameters: `"temperature":0,"conversation":"c"`},
		{parameters: `"temperature":0,"tools":[{"type":"function"},{"type":"mcp"}]`},
	} {
		body := `{"model":"m",` + test.parameters + `}`
		b := newBatch(test.upstream, test.dedupe, formatLine("a", body), formatLine("b", body))
		if test.url != "" {
			b.Endpoint = test.url
		}
		if isShared, err := b.HasDuplicates(); isShared != test.isShared || err != nil {
			t.Errorf("%s with dedupe %q on %q: got %t, %v", test.parameters, test.dedupe, test.url, isShared, err)
		}
	}
}

func TestRowsThatDifferOutsideTheBodyAreNoDuplicates(t *testing.T) {
	const body = `{"model":"m"}`
	b := newBatch(config.Upstream{}, batch.DedupeAll,
		`{"body":`+body+`}`,
		`{"body":`+body+`,"barge_check_schema":true}`,
		`{"body":`+body+`,"barge_sample":1}`,
		`{"body":`+body+`,"barge_sample":2}`,
		`{"barge_skipped":`+body+`}`,
		`{"body":{"model":"other"}}`,
	)
	if hasDuplicates, err := b.HasDuplicates(); hasDuplicates || err != nil {
		t.Errorf("got %t, %v", hasDuplicates, err)
	}
}

func TestBodySetFindsRepeatedRequests(t *testing.T) {
	var bodies reuse.BodySet
	body := []byte(`{"model":"m"}`)
	for _, line := range []rows.Line{
		{Body: body}, {Body: []byte(`{}`)}, {Body: body, Sample: 1}, {Body: body, Skipped: true},
	} {
		bodies.Add(line)
	}
	if !bodies.AreDistinct() {
		t.Error("distinct requests are reported as repeated")
	}
	bodies.Add(rows.Line{Body: body})
	if bodies.AreDistinct() {
		t.Error("a repeated request is reported as distinct")
	}
}

// earlierResult is a line of an earlier output. Lines with one callNumber hold the response of one call.
type earlierResult struct {
	id, body   string
	callNumber int
	isCopy     bool
	incomplete batch.IncompleteKind
}

// matchCallNumbers returns the callNumber of the result that each row of b gets, or 0.
func matchCallNumbers(t *testing.T, earlier []earlierResult, b reuse.Batch) (callNumbers []int) {
	index := reuse.NewIndex(spool.Options{Directory: t.TempDir()})
	defer index.Close()
	for _, source := range earlier {
		const response = `{"id":%d,"choices":[{"message":{"content":"x"},"finish_reason":"stop"}]}`
		line := result.Line{
			CustomID: fmt.Appendf(nil, "%q", source.id),
			Response: &result.Response{Status: 200, Body: fmt.Appendf(nil, response, source.callNumber)},
			Generation: result.Generation{
				RequestHash: rows.RequestHash(endpoint.Chat, []byte(source.body)), IsReused: source.isCopy,
				Incomplete: source.incomplete,
			},
		}
		if err := index.AddLine(line.Encode()); err != nil {
			t.Fatal(err)
		}
	}
	err := index.Match(b, func(_ *reuse.Request, line *result.Line) error {
		callNumber := 0
		if line != nil {
			callNumber = int(gjson.GetBytes(line.Response.Body, "id").Int())
		}
		callNumbers = append(callNumbers, callNumber)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return callNumbers
}

func TestEachSampledResponseIsReusedExactlyOnce(t *testing.T) {
	bodies := []string{`{"model":"m","prompt":"a"}`, `{"model":"m","prompt":"b"}`, `{"model":"other","prompt":"a"}`}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := 1 + random.IntN(300)
		var earlier []earlierResult
		callCounts := map[string]int{}
		for callNumber := range random.IntN(size) {
			body := bodies[random.IntN(len(bodies))]
			callCounts[body]++
			for copyIndex := range 1 + random.IntN(2) {
				earlier = append(earlier, earlierResult{
					id: fmt.Sprint(random.IntN(size)), body: body, callNumber: callNumber + 1, isCopy: copyIndex > 0,
				})
			}
		}
		var lines, rowBodies []string
		for id := range size {
			rowBodies = append(rowBodies, bodies[random.IntN(len(bodies))])
			lines = append(lines, formatLine(fmt.Sprint(id), rowBodies[id]))
		}

		isTaken := map[int]bool{}
		hasUnmatchedRow := map[string]bool{}
		for index, callNumber := range matchCallNumbers(t, earlier, newBatch(config.Upstream{}, "", lines...)) {
			body := rowBodies[index]
			if callNumber == 0 {
				hasUnmatchedRow[body] = true
				continue
			}
			isItsCall := func(source earlierResult) bool { return source.callNumber == callNumber && source.body == body }
			if isTaken[callNumber] || !slices.ContainsFunc(earlier, isItsCall) {
				t.Fatalf("seed %d: row %d got call %d, which is taken or of another request", seed, index+1, callNumber)
			}
			isTaken[callNumber] = true
			callCounts[body]--
		}
		for body := range hasUnmatchedRow {
			if callCounts[body] > 0 {
				t.Fatalf("seed %d: %s needs a call although %d of its responses are unused", seed, body, callCounts[body])
			}
		}
	}
}

func TestDedupeDecidesWhetherRowsShareAnEarlierResult(t *testing.T) {
	const deterministic = `{"model":"m","temperature":0}`
	const sampled = `{"model":"m"}`
	earlier := []earlierResult{{id: "a", body: deterministic, callNumber: 1}, {id: "d", body: sampled, callNumber: 2}}
	lines := []string{
		formatLine("a", deterministic), formatLine("b", deterministic), formatLine("c", sampled), formatLine("d", sampled),
		`{"custom_id":"e#2","body":` + deterministic + `,"barge_sample":2}`,
	}
	for dedupe, expected := range map[batch.Dedupe][]int{
		batch.DedupeAuto: {1, 1, 0, 2, 0},
		batch.DedupeAll:  {1, 1, 2, 2, 0},
		batch.DedupeOff:  {1, 0, 0, 2, 0},
	} {
		actual := matchCallNumbers(t, earlier, newBatch(config.Upstream{}, dedupe, lines...))
		if !slices.Equal(actual, expected) {
			t.Errorf("dedupe %s: got %v, expected %v", dedupe, actual, expected)
		}
	}
}
