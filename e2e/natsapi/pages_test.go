package natsapi_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

var tooLong = fake.Error(400, "invalid_request_error", "the prompt is too long")

func (c *keyClient) getPage(name, id, cursor string) (ids, next string) {
	c.t.Helper()
	page := c.request("batches."+name, fmt.Sprintf(`{"id":%q,"cursor":%q}`, id, cursor))
	harness.AssertEqual(c.t, "status of "+page.Raw, page.status, "")
	return page.Get("data.#.custom_id").Raw, page.Get("next_cursor").Str
}

func collectResults(t *testing.T, results iter.Seq2[*client.Result, error]) (all []*client.Result) {
	t.Helper()
	for result, err := range results {
		harness.RequireNoError(t, err)
		all = append(all, result)
	}
	return all
}

func TestCursorStopsAtUnfinishedRow(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	ann := newFixture(t, false, func(call fake.Call) (reply fake.Reply) {
		if call.Row == "a" || call.Row == "c" || call.Row == "e" {
			reply = tooLong
		}
		if call.Row == "c" {
			reply.Until = gate
		}
		return reply
	}).connectAs(t, "ann")
	id := harness.Must(ann.Create(ann.ctx, newBatch("", "a", "b", "c", "d", "e")))(t).ID
	ann.http.Await(id, "all rows but one", func(b harness.Batch) bool { return b.Counts.Completed+b.Counts.Failed == 4 })

	cursors := map[string]string{}
	for name, expected := range map[string]string{"results": `["a","b"]`, "dead-letters": `["a"]`} {
		got, cursor := ann.getPage(name, id, "")
		harness.AssertEqual(t, name+" before the gap", got, expected)
		got, cursors[name] = ann.getPage(name, id, cursor)
		harness.AssertEqual(t, name+" at the gap", got, `[]`)
		harness.AssertEqual(t, "the cursor at the gap", cursors[name], cursor)
	}
	close(gate)
	harness.Must(ann.Wait(ann.ctx, id))(t)
	for name, expected := range map[string]string{"results": `["c","d","e"]`, "dead-letters": `["c","e"]`} {
		got, cursor := ann.getPage(name, id, cursors[name])
		harness.AssertEqual(t, name+" after the gap", got, expected)
		harness.AssertEqual(t, "the last cursor", cursor, "")
	}

	limited := ann.request("batches.results", fmt.Sprintf(`{"id":%q,"limit":2}`, id))
	rest, _ := ann.getPage("results", id, limited.Get("next_cursor").Str)
	harness.AssertEqual(t, "with a limit", limited.Get("data.#.custom_id").Raw+rest, `["a","b"]["c","d","e"]`)
	for _, cursor := range []string{"x", "0", "-1", "1.x", "1.99999999", "99999999999999999999"} {
		harness.AssertEqual(
			t,
			"cursor "+cursor,
			ann.request("batches.results", fmt.Sprintf(`{"id":%q,"cursor":%q}`, id, cursor)).status,
			"400",
		)
	}
}

func TestResultsLargerThanMaxPayload(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	// The sizes are below and above the page limit, in two-byte characters.
	texts := map[string]string{
		"small": "é",
		"half":  strings.Repeat("é", 300_000),
		"near":  strings.Repeat("é", 521_000),
		"over":  strings.Repeat("é", 1_300_000),
	}
	ann := newFixture(t, false, func(call fake.Call) fake.Reply {
		switch call.Row {
		case "last":
			return fake.Reply{Until: gate}
		case "letter":
			return tooLong
		}
		return fake.Reply{Text: texts[call.Row]}
	}).connectAs(t, "ann")
	ids := []string{"small", "over", "half", "near", "letter", "last"}
	rows := newBatch("", ids...)
	rows.Requests[4].Prompt += texts["over"]
	id := harness.Must(ann.Create(ann.ctx, rows))(t).ID

	// The last row ends only once the others were read, so those come from a running batch.
	var live []*client.Result
	for result, err := range ann.Results(ann.ctx, id) {
		harness.RequireNoError(t, err)
		live = append(live, result)
		if result.CustomID == "letter" {
			for deadLetter, err := range ann.DeadLetters(ann.ctx, id) {
				harness.RequireNoError(t, err)
				harness.AssertEqual(
					t,
					"the dead letter's request is intact",
					strings.Contains(string(deadLetter.Request), texts["over"]),
					true,
				)
				break
			}
			close(gate)
		}
	}
	for _, results := range [][]*client.Result{live, collectResults(t, ann.Results(ann.ctx, id))} {
		harness.AssertEqual(t, "results", len(results), len(ids))
		for i, result := range results[:4] {
			harness.AssertEqual(t, "id", result.CustomID, ids[i])
			harness.AssertEqual(t, "text of "+ids[i], result.Text(), texts[ids[i]])
		}
	}
	harness.AssertEqual(t, "dead letters", len(collectResults(t, ann.DeadLetters(ann.ctx, id))), 1)
}

func TestEmbeddingsArePaginated(t *testing.T) {
	t.Parallel()
	vector := `{"data":[{"embedding":[0.1` + strings.Repeat(",-0.0123456789", 3071) + `]}]}`
	ann := newFixture(t, false, fake.Always(fake.Reply{Body: vector})).connectAs(t, "ann")
	ids := harness.IDs("row", 80)
	rows := newBatch("", ids...)
	rows.Endpoint = "/v1/embeddings"
	var got []string
	for _, result := range collectResults(t, ann.Results(ann.ctx, ann.runBatch(rows).ID)) {
		harness.AssertEqual(t, "body", string(result.Response.Body), vector)
		got = append(got, result.CustomID)
	}
	harness.AssertEqual(t, "every row once, in order", slices.Equal(got, ids), true)
}
