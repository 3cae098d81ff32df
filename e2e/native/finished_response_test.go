package native_test

import (
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestUnfinishedResponseIsSubmittedAgainAndTruncatedOneIsCounted(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		aborted := map[string]string{
			openAI:    `{"choices":[{"message":{"content":"The"},"finish_reason":"abort"}]}`,
			anthropic: `{"type":"message","content":[{"type":"text","text":"The"}],"stop_reason":null}`,
		}[dialect]
		script := func(call fake.Call) fake.Reply {
			switch {
			case call.Row == "row-1" && call.Attempt == 1:
				return fake.Reply{Body: aborted}
			case call.Row == "row-2" && call.Attempt == 1:
				return fake.Reply{Body: `{}`}
			default:
				return fake.Reply{Truncated: call.Row == "row-3"}
			}
		}
		f := newFixture(t, dialect, fixtureOptions{script: script, upstream: "extra_body: {seed: 1}"})
		id, ids := f.submitRows("row", 4)
		outcome := f.CheckSucceeded(id, ids)
		for i, expected := range []int64{2, 2, 1, 1} {
			generation := outcome.Results[i].Get("generation")
			harness.AssertEqual(t, "attempts of "+ids[i], generation.Get("attempts").Int(), expected)
			harness.AssertEqual(t, "length of route_hash", len(generation.Get("route_hash").Str), 16)
		}
		harness.AssertEqual(t, "kind", outcome.Results[2].Get("generation.incomplete").Str, "truncated")
		harness.AssertEqual(t, "truncated rows", outcome.Get("incomplete_counts.truncated").Int(), 1)
	})
}

func TestSkippedRowIsNotSubmitted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{})
	fileID := f.Upload("rows.csv", "id,text\na,"+fake.Tag("a")+"\nb,\nc,"+fake.Tag("c")+"\n")
	id := f.Create(`{"input_file_id":"` + fileID + `","model":"m","template":"Classify: {{text}}"}`).ID
	outcome := f.Check(id, "completed", []string{"a", "b", "c"})
	harness.AssertEqual(t, "code of the blank row", outcome.Results[1].ErrorCode, "row_skipped")
	harness.AssertEqual(t, "skipped_count", outcome.Get("skipped_count").Int(), 1)
	harness.AssertEqual(t, "calls", f.model.Stats().Calls, 2)
	harness.AssertEqual(t, "dead letters", len(f.DeadLetters(id)), 0)
}
