package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// pricedModels is a configuration in which the model b costs twice as much as a.
const pricedModels = `
models:
  - {name: a, upstream: default, price: {input: 1000, output: 1000}}
  - {name: b, upstream: default, price: {input: 2000, output: 2000}}
`

// replyByPrompt rejects the prompt "bad", and truncates "long" unless it may have 99 tokens.
func replyByPrompt(call fake.Call) fake.Reply {
	if call.Prompt == "bad" {
		return fake.Error(400, "invalid_prompt", "rejected")
	}
	return fake.Reply{Truncated: call.Prompt == "long" && gjson.Get(call.Body, "max_tokens").Int() != 99}
}

func TestChainOfStepsSurvivesKill(t *testing.T) {
	f := newFixture(t)
	server := f.startServer(pricedModels)
	submit := func(line string, extraArgs ...string) string {
		return f.getBatchID(f.runCommand(0, "submit "+line, extraArgs...))
	}
	f.writeFile("in.csv", "id,prompt\n1,good\n2,bad\n")
	f.upstream.SetScript(fake.AllRows(harness.HangingReply))
	first := submit("in.csv --model a --model b --samples 2 --column-prefix try_ --metadata team=red")
	second := submit("--model a --column-prefix judge_ --template Grade:{{try_answer}} --from-batch " + first)
	third := submit("--model a --template {{prompt}}:{{judge_answer}} --metadata name=last --from-batch " + second)
	abandoned := submit("in.csv --model a")
	orphan := submit("--model a --template {{barge_answer}} --from-batch " + abandoned)
	orphanChild := submit("--model a --template {{barge_answer}} --from-batch " + orphan)
	f.assertEqual("the reason", server.Batch(third).Waiting.Reason, "input")
	f.assertEqual("the results so far", len(server.Results(third)), 0)
	f.assertContains(f.listInOneLine(), first+" in.csv default", "team=red", third+" last default")

	f.runCommand(0, "cancel --force "+abandoned)
	f.assertContains(f.runCommand(1, "wait "+orphanChild).Stderr(), "The input batch "+orphan+" failed")
	f.assertContains(server.Batch(orphan).Get("errors.data.0.message").Str, abandoned+" was cancelled")

	server.Kill()
	f.upstream.SetScript(replyByPrompt)
	server.Restart()
	f.useServer(server.URL, harness.Key)
	f.runCommand(0, "wait --output out.csv --summary summary.json "+third)
	table := f.readFile("out.csv")
	f.assertEqual("models", f.getColumn(table, "try_model")[:4], []string{"a", "a", "b", "b"})
	f.assertEqual("samples", f.getColumn(table, "try_sample")[:4], []string{"1", "2", "1", "2"})
	f.assertEqual("statuses", f.getColumn(table, "barge_status"),
		slices.Concat(slices.Repeat([]string{"succeeded"}, 4), slices.Repeat([]string{"skipped"}, 4)))
	f.assertEqual("the last answer", f.getColumn(table, "barge_answer")[0],
		fake.ExpectedText("good:"+fake.ExpectedText("Grade:"+fake.ExpectedText("good"))))
	f.assertEqual("the summary", gjson.Get(f.readFile("summary.json"), "[skipped_count,input_batch_id]").Raw,
		fmt.Sprintf("[4,%q]", second))

	byModel := server.Batch(first).Get("by_model")
	f.assertEqual("counts", byModel.Get("#.[model,request_counts.completed,request_counts.failed]").Raw,
		`[["a",2,2],["b",2,2]]`)
	f.assertEqual("the ratio of costs", byModel.Get("1.cost_usd").Num/byModel.Get("0.cost_usd").Num, 2.0)

	// The input batch has ended, so the rows are made at once.
	late := server.Create(map[string]string{"input_batch_id": first, "model": "a", "prompt_column": "try_answer"})
	f.assertEqual("rows", late.Counts.Total, 8)
}

func TestServerRunsPilotAndRedo(t *testing.T) {
	f := newFixture(t)
	f.startServer(pricedModels)
	f.upstream.SetScript(replyByPrompt)
	f.writeFile("in.csv", "id,prompt\n1,good\n2,long\n3,bad\n4,fine\n")
	original := f.getBatchID(f.runCommand(3, `submit in.csv --model a --params {"max_tokens":5} --wait`))
	f.assertContains(f.runCommand(2, "retry --redo short "+original).Stderr(), "truncated")
	unchanged := f.getBatchID(f.runCommand(3, "retry --redo truncated --wait "+original))
	f.runCommand(3, `retry --redo truncated,empty --params {"max_tokens":99} --output out.csv `+unchanged)
	f.assertEqual("calls", f.upstream.CallsPerRow(), map[string]int{"good": 1, "long": 3, "bad": 3, "fine": 1})
	table := f.readFile("out.csv")
	f.assertEqual("statuses", f.getColumn(table, "barge_status"), strings.Fields("succeeded succeeded failed succeeded"))
	f.assertEqual("incomplete rows", f.getColumn(table, "barge_incomplete"), []string{"", "", "", ""})

	f.writeFile("many.csv", "prompt\n"+strings.Repeat("same\n", 40))
	pilot := f.runCommand(0, "submit many.csv --model a --pilot 4 --summary summary.json")
	f.assertContains(pilot.Stderr(), "4 of 4 succeeded", "Projection", "40 rows: $")
	summary := gjson.Parse(f.readFile("summary.json"))
	f.assertEqual("the projected tokens", summary.Get("pilot.projection.output_tokens").Int(),
		10*summary.Get("usage.output_tokens").Int())
	f.runCommand(0, "submit many.csv --model a --wait --reuse "+f.getBatchID(pilot))
	f.assertEqual("calls of the pilot and the full run", f.upstream.Calls("same"), 40)
}
