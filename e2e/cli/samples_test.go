package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// encodeChoices returns a chat response with a choice for each text and finish reason in turn.
func encodeChoices(textsAndReasons ...string) fake.Reply {
	var choices []string
	for pair := range slices.Chunk(textsAndReasons, 2) {
		choices = append(choices, fmt.Sprintf(`{"index":%d,"message":{"content":%q},"finish_reason":%q}`,
			len(choices), pair[0], pair[1]))
	}
	return fake.Reply{
		Body: `{"choices":[` + strings.Join(choices, ",") + `],"usage":{"prompt_tokens":5,"completion_tokens":40}}`,
	}
}

func TestEveryChoiceIsWrittenToCSVAndReused(t *testing.T) {
	f := newFixture(t)
	f.writeFile("in.csv", "id,prompt\na,one\n")
	f.upstream.SetScript(fake.Always(encodeChoices("w", "stop", "=x\r\nx", "stop", "y", "length", "", "stop")))
	const command = `run in.csv --model m --params {"n":4}`
	f.runCommand(0, command+" --output out.csv")
	written := f.readFile("out.csv")
	for column, expected := range map[string][]string{
		"id":                  {"a", "a", "a", "a"},
		"barge_sample":        {"1", "2", "3", "4"},
		"barge_answer":        {"w", "'=x\nx", "y", ""}, // encoding/csv drops the CR
		"barge_incomplete":    {"", "", "truncated", "empty"},
		"barge_output_tokens": {"40", "0", "0", "0"},
	} {
		f.assertEqual(column, f.getColumn(written, column), expected)
	}

	stderr := f.runCommand(0, command+" --output out.csv --reuse out.csv").Stderr()
	f.assertContains(stderr, "1 succeeded (1 reused, 1 truncated)")
	harness.AssertNotContains(t, "standard error", stderr, "is kept as")
	f.assertEqual("the CSV after reuse", f.readFile("out.csv"), written)
	reused := harness.ParseResults(t, f.runCommand(0, command+" --reuse out.csv").Stdout())[0]
	f.assertEqual("choices", reused.Body.Get("choices.#.message.content").Raw, `["w","=x\r\nx","y",""]`)
	f.assertEqual("calls", f.callCount(), 1)
}

func TestOnlyDeterministicRequestsShareAReusedResult(t *testing.T) {
	for name, test := range map[string]struct {
		flags, extraBody string
		expectedCalls    int
	}{
		"sampled":                 {``, `{}`, 4},
		"temperature 0":           {`--params {"temperature":0}`, `{}`, 1},
		"overridden with 1":       {`--params {"temperature":0}`, `{temperature: 1}`, 4},
		"overridden with 0":       {`--params {"temperature":1}`, `{temperature: 0}`, 1},
		"the embeddings endpoint": {`--endpoint /v1/embeddings`, `{}`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.writeFile("barge.yaml", fmt.Sprintf("upstreams: {gpu: {base_url: %q, extra_body: %s}}\n"+
				"models: [{name: m, upstream: gpu}]", f.upstream.URL, test.extraBody))
			f.numberSamples()
			command := "run in.csv --config barge.yaml --model m --output out.csv --reuse out.csv " + test.flags
			f.writeFile("in.csv", "id,prompt\nc,same\n")
			f.runCommand(0, command)
			first := f.getColumn(f.readFile("out.csv"), "barge_answer")[0]
			f.writeFile("in.csv", "id,prompt\na,same\nb,same\nc,same\nd,same\n")
			f.runCommand(0, command)
			texts := f.getColumn(f.readFile("out.csv"), "barge_answer")
			f.assertEqual("calls", f.callCount(), test.expectedCalls)
			f.assertEqual("the response of the row with the same id", texts[2], first)
			f.assertEqual("distinct responses", len(slices.Compact(slices.Sorted(slices.Values(texts)))), test.expectedCalls)
		})
	}
}

func TestResultsOfAnotherRouteAreNotReused(t *testing.T) {
	for _, output := range []string{"out.csv", "out.jsonl"} {
		t.Run(output, func(t *testing.T) {
			f := newFixture(t)
			f.writeFile("in.csv", "id,prompt\na,one\n")
			expectCalls := func(expectedCount int, upstreamModel, extraBody string) {
				t.Helper()
				f.writeFile("barge.yaml", fmt.Sprintf("upstreams: {gpu: {base_url: %q, max_attempts: 1, extra_body: %s}}\n"+
					"models: [{name: m, upstream: gpu, upstream_model: %s, fallback: spare}, {name: spare, upstream: gpu}]",
					f.upstream.URL, extraBody, upstreamModel))
				callsBefore := f.callCount()
				f.runCommand(0, fmt.Sprintf("run in.csv --config barge.yaml --model m --output %[1]s --reuse %[1]s", output))
				f.assertEqual("calls for "+upstreamModel+extraBody, f.callCount()-callsBefore, expectedCount)
			}
			f.upstream.SetScript(func(call fake.Call) fake.Reply {
				if call.Number == 1 {
					return fake.Error(500, "server_error", "out of memory")
				}
				return fake.Reply{}
			})
			expectCalls(2, "m", "{}") // the fallback serves the row
			expectCalls(1, "m", "{}")
			expectCalls(1, "v2", "{}")
			expectCalls(0, "v2", "{}")
			expectCalls(1, "v2", "{top_k: 5}")
		})
	}
}

func TestUnfinishedResponsesAreNotReused(t *testing.T) {
	for _, output := range []string{"out.csv", "out.jsonl"} {
		t.Run(output, func(t *testing.T) {
			f := newFixture(t)
			f.writeFile("in.csv", "id,prompt\na,one\nb,two\n")
			f.upstream.SetScript(harness.ReplyToRows(encodeChoices("half", "length"), "two"))
			command := fmt.Sprintf("run in.csv --model m --output %[1]s --reuse %[1]s", output)
			f.runCommand(0, command)
			f.writeFile(output, strings.Replace(f.readFile(output), "length", "abort", 1))
			f.upstream.SetScript(nil)
			stderr := f.runCommand(0, command).Stderr()
			f.assertContains(stderr, "2 succeeded (1 reused), 0 failed")
			harness.AssertNotContains(t, "standard error", stderr, "is kept as")
			f.assertEqual("calls", f.upstream.CallsPerRow(), map[string]int{"one": 1, "two": 2})
		})
	}
}
