package main

import (
	"bytes"
	"encoding/csv"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// A rowResult is a row's result, independent of the download format.
type rowResult struct {
	id string
	// output is the text or the embedding, and empty if the row failed.
	output string
}

// A resultParser parses downloaded results. It is not timed.
type resultParser func() []rowResult

// checkResults fails unless each row has one result, with the upstream's output for that row.
func (t *trial) checkResults(s rowSet, got []rowResult) {
	if len(got) != len(s.ids) {
		t.Fatalf("%d results for %d rows", len(got), len(s.ids))
	}
	outputs := make(map[string]string, len(got))
	for _, o := range got {
		outputs[o.id] = o.output
	}
	for row, id := range s.ids {
		calls := t.fake.Calls(id)
		reply := s.reply(fake.Call{Row: id, Prompt: s.prompts[row], Attempt: calls})
		expected := reply.Text
		if reply.Embed != nil {
			expected = reply.Embed(id)
		}
		if output, found := outputs[id]; !found || calls == 0 || reply.Status >= 500 || output != expected {
			t.Fatalf("after %d calls, row %s has the output %.200q", calls, id, output)
		}
	}
}

func extractOutput(body gjson.Result) string {
	if vector := body.Get("data.0.embedding"); vector.Exists() {
		return vector.Raw
	}
	return body.Get("choices.0.message.content").Str
}

// newJSONLParser parses results in OpenAI's format.
func (t *trial) newJSONLParser(files ...*bytes.Buffer) resultParser {
	return func() (all []rowResult) {
		for _, file := range files {
			for _, result := range harness.ParseResults(t, file.String()) {
				o := rowResult{id: result.CustomID}
				if result.Succeeded() {
					o.output = extractOutput(result.Body)
				}
				all = append(all, o)
			}
		}
		return all
	}
}

// newMessagesParser parses results in Anthropic's format.
func newMessagesParser(file *bytes.Buffer) resultParser {
	return func() (all []rowResult) {
		for line := range bytes.Lines(file.Bytes()) {
			all = append(
				all,
				rowResult{
					id:     gjson.GetBytes(line, "custom_id").Str,
					output: gjson.GetBytes(line, "result.message.content.0.text").Str,
				},
			)
		}
		return all
	}
}

// newCSVParser parses the CSV export.
func (t *trial) newCSVParser(file *bytes.Buffer, outputColumn string) resultParser {
	return func() (all []rowResult) {
		records, err := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(file.Bytes(), []byte("\ufeff")))).ReadAll()
		t.requireNoError(err)
		id := slices.Index(records[0], "barge_id")
		output := slices.Index(records[0], outputColumn)
		for _, record := range records[1:] {
			all = append(all, rowResult{id: record[id], output: record[output]})
		}
		return all
	}
}
