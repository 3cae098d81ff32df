package e2e_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

const labelSchema = `{"type":"object","properties":{"label":{"enum":["bug","billing"]},"urgent":{"type":"boolean"}},` +
	`"required":["label","urgent"],"additionalProperties":false}`

func TestSchemaAcceptsJSONInCodeBlockOrAfterReasoning(t *testing.T) {
	t.Parallel()
	const value = `{"label":"bug","urgent":true}`
	texts := map[string]string{"a": "```json\n" + value + "\n```", "b": "<think>{}?</think>\n" + value}
	upstream, server := startServer(t, func(call fake.Call) fake.Reply { return fake.Reply{Text: texts[call.Row]} })
	ids := []string{"a", "b"}
	body := fields{"model": "m", "requests": harness.Inline("", ids...).Requests, "schema": json.RawMessage(labelSchema)}
	outcome := server.CheckSucceeded(server.Create(body).ID, ids)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 2)
	_, records := getResultsCSV(t, server.Client, outcome.ID)
	for i, id := range ids {
		harness.AssertEqual(t, "the stored text", outcome.Results[i].Text(), texts[id])
		harness.AssertEqual(t, "the schema's fields", records[i]["barge_label"]+" "+records[i]["barge_urgent"], "bug true")
	}
}

func TestResponsesAreValidatedAgainstSchema(t *testing.T) {
	t.Parallel()
	// Every response text has the same length, so every call has the same usage.
	const (
		matching    = `{"label":"bug","urgent":true}`
		mismatching = `{"label":"cat","urgent":true}`
		plainText   = `It is a bug, and very urgent.`
	)
	upstream, server := startWithConfig(t, func(call fake.Call) fake.Reply {
		switch {
		case call.Row == "row-2" && call.Attempt == 1:
			return fake.Reply{Text: plainText}
		case call.Row == "row-3":
			return fake.Reply{Text: mismatching}
		}
		return fake.Reply{Text: matching, Truncated: call.Row == "row-4"}
	}, "max_attempts: 3")
	ids := harness.IDs("row", 4)
	body := fields{"model": "m", "requests": harness.Inline("", ids...).Requests, "schema": json.RawMessage(labelSchema)}
	outcome := server.Check(server.Create(body).ID, "completed", ids)

	harness.AssertEqual(
		t,
		"the schema sent",
		gjson.Get(upstream.Log()[0].Body, "response_format.json_schema.schema").Raw,
		labelSchema,
	)
	deadLetters := server.DeadLetters(outcome.ID)
	harness.AssertEqualSlices(t, "dead letters", harness.CustomIDs(deadLetters), []string{"row-3", "row-4"})
	harness.AssertContains(t, "why row-3 failed", deadLetters[0].Get("error.message").Str, "label")
	harness.AssertContains(t, "why row-4 failed", deadLetters[1].Get("error.message").Str, "cut off")
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 1+2+3+3)
	harness.AssertEqual(t, "tokens of every attempt", outcome.Usage.Total, 9*outcome.Results[0].Usage().Total)

	_, records := getResultsCSV(t, server.Client, outcome.ID)
	harness.AssertEqual(t, "the schema's fields", records[1]["barge_label"]+" "+records[1]["barge_urgent"], "bug true")
	harness.AssertEqual(t, "those of a failed row", records[2]["barge_label"], "")

	upstream.SetScript(replyToRows(fake.Reply{Text: mismatching}, "row-3", "row-4"))
	retried := server.Check(server.Act(outcome.ID, "retry").ID, "completed", ids[2:])
	harness.AssertEqual(t, "rows of the retry that fail the same schema", retried.Counts.Failed, 2)

	body["schema"] = fields{"type": "thing"}
	assertRejected(t, tryCreate(server.Client, body), http.StatusBadRequest, "schema")
}
