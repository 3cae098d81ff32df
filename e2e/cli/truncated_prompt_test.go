package cli_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
)

func TestSummaryCountsProbablyTruncatedPrompts(t *testing.T) {
	f := newFixture(t)
	f.upstream.SetScript(fake.AllRows(fake.Reply{Body: `{"choices":[{"message":{"content":"OK"},` +
		`"finish_reason":"stop"}],"usage":{"prompt_tokens":2050,"completion_tokens":1}}`}))
	f.writeFile("in.csv", "id,prompt\n1,"+strings.Repeat("some words ", 1000)+"\n2,"+strings.Repeat("some words ", 4000))
	run := f.runCommand(0, "run in.csv --model m")
	f.assertContains(run.Stderr(), "prompt of 1 row was probably truncated")
	f.assertEqual("marks", gjson.Get(run.Stdout(), "..#.generation.prompt_truncated").Raw, "[true]")
}
