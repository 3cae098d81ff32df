package cli_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestFullRunReusesItsPilot(t *testing.T) {
	f := newFixture(t)
	f.env = nil
	f.writeFile("barge.yaml", pricedModels)
	input := "id,prompt\n"
	for id := range 60 {
		input += fmt.Sprintf("%d,%s\n", id, strings.Repeat("word ", 1+id/2)) // two rows have each prompt
	}
	f.writeFile("in.csv", input)
	command := "run in.csv --config barge.yaml --model a --model b --data data --summary summary.json --upstream " +
		f.upstream.URL
	f.assertContains(f.runCommand(0, command+" --pilot 10 --output pilot.csv").Stderr(),
		"20 rows in", "a: 10 of 10 succeeded", "Projected for 120 rows: $")
	f.assertEqual("the pilot's lines", len(f.getColumn(f.readFile("pilot.csv"), "barge_id")), 20)
	pilot := gjson.Parse(f.readFile("summary.json"))
	f.assertContains(f.runCommand(0, command+" --pilot 10 --output pilot.csv").Stderr(), "20 succeeded (20 reused)")
	const projection = "pilot.projection.[cost_usd,input_tokens,output_tokens]"
	f.assertEqual("the repeated projection", gjson.Get(f.readFile("summary.json"), projection).Raw,
		pilot.Get(projection).Raw)

	f.assertContains(f.runCommand(0, command+" --output all.csv").Stderr(), "Reusing 20 results from the pilot")
	f.assertEqual("calls", f.callCount(), 120)
	full := gjson.Parse(f.readFile("summary.json"))
	f.assertEqual("counts", full.Get("[reused_count,by_model.#.request_counts.completed]").Raw, "[20,[60,60]]")
	cost := pilot.Get("cost_usd").Num + full.Get("cost_usd").Num
	if projected := pilot.Get("pilot.projection.cost_usd").Num; !(math.Abs(projected/cost-1) < 0.1) {
		t.Errorf("the pilot projected $%v, and both runs cost $%v", projected, cost)
	}
	f.assertEqual("the data directory", f.listDirectory("data"), []string(nil))
	f.assertEqual("files", f.listDirectory("."), strings.Fields("all.csv barge.yaml data in.csv pilot.csv summary.json"))
}

func TestRedoPaysOnlyForTheChosenRows(t *testing.T) {
	for _, output := range []string{"out.csv", "out.jsonl"} {
		t.Run(output, func(t *testing.T) {
			f := newFixture(t)
			f.upstream.SetScript(replyByPrompt)
			const input = `{"prompt":"good"}` + "\n" + `{"prompt":"long","max_tokens":5}` + "\n"
			f.writeFile("in.jsonl", input)
			command := "run in.jsonl --model m --output " + output
			redo := command + ` --redo truncated --params {"max_tokens":99}`
			f.assertContains(f.runCommand(2, redo).Stderr(), output)
			f.assertContains(f.runCommand(0, command).Stderr(), "1 truncated")

			f.writeFile("in.jsonl", `{"prompt":"inserted"}`+"\n"+input)
			f.assertContains(f.runCommand(2, redo).Stderr(), "by their position")
			f.writeFile("in.jsonl", input)
			f.assertContains(f.runCommand(2, redo+" --id-column prompt").Stderr(), "every row would run")
			f.assertContains(f.runCommand(0, redo).Stderr(), "2 succeeded (1 reused), 0 failed")
			f.assertEqual("calls", f.upstream.CallsPerRow(), map[string]int{"good": 1, "long": 2})
			f.assertContains(f.readFile(output), "The answer to good", "The answer to long")
		})
	}
}

func TestRedoKeepsNoResultOfAChangedRow(t *testing.T) {
	f := newFixture(t)
	const command = "run in.csv --model m --prompt-column text --output out.parquet"
	const redo = command + ` --redo truncated --params {"max_tokens":99}`
	f.writeFile("in.csv", "text,note\nalpha,1\nbeta,2\ngamma,3\n")
	f.runCommand(0, command)
	f.writeFile("in.csv", "text,note\ngamma,3\nbeta,2\nalpha,1\n")
	f.assertContains(f.runCommand(2, redo).Stderr(), "2 of 3 differ")
	f.writeFile("in.csv", "text,note\nalpha,edited\nchanged,2\ngamma,3\nadded,4\n")
	f.runCommand(0, redo)
	f.assertEqual("calls", f.upstream.CallsPerRow(),
		map[string]int{"alpha": 1, "beta": 1, "gamma": 1, "changed": 1, "added": 1})
}
