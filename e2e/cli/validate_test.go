package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
)

func TestValidatePrintsTheRequestsThatRunSends(t *testing.T) {
	f := newFixture(t)
	f.writeFile("in.csv", "id,text\n007,hello\n")
	const options = ` in.csv --model m --template Say:{{text}} --system brief --params {"max_tokens":5}`
	line := gjson.Parse(f.runCommand(0, "validate --print"+options).Stdout())
	f.assertEqual("calls", f.callCount(), 0)
	f.assertEqual("id", line.Get("custom_id").Str, "007")
	f.runCommand(0, "run"+options)
	f.assertEqual("body", line.Get("body").Raw, f.upstream.Log()[0].Body)
}

func TestValidateEstimatesTokensAndCost(t *testing.T) {
	f := newFixture(t)
	f.writeFile("in.jsonl", strings.Repeat(`{"prompt":"`+strings.Repeat("word", 996)+`","max_tokens":50}`+"\n", 10))
	f.writeFile("barge.yaml", "models: [{name: m, price: {input: 100, output: 4000}}]")
	f.assertContains(f.runCommand(0, "validate in.jsonl --model m --config barge.yaml").Stdout(),
		"10 rows", "about 10,000 tokens, about $1.00", "at most 500 tokens, at most $2.00", "estimated")
	model := gjson.Get(f.runCommand(0, "validate in.jsonl --model unpriced --json").Stdout(), "models.0")
	f.assertEqual("tokens", model.Get("estimated_input_tokens").Raw, "10000")
	f.assertEqual("cost", model.Get("estimated_input_cost_usd").Raw, "null")
	f.assertContains(
		f.runCommand(2, "validate in.jsonl --model unpriced --config barge.yaml").Stderr(),
		"no upstream serves",
	)
}

func TestEveryDocumentedExampleRuns(t *testing.T) {
	f := newFixture(t)
	examples := filepath.Join("..", "..", "examples")
	harness.RequireNoError(f, os.CopyFS(f.resolvePath("examples"), os.DirFS(examples)))
	page := f.readFile("examples/README.md")
	for _, name := range f.listDirectory("examples") {
		if info, err := os.Stat(filepath.Join(examples, name)); err == nil && !info.IsDir() && name != "README.md" {
			f.assertContains(page, "examples/"+name)
		}
	}
	words := regexp.MustCompile(`'[^']*'|\S+`)
	for _, command := range regexp.MustCompile(`(?m)^barge (.*)`).FindAllStringSubmatch(page, -1) {
		args := words.FindAllString(command[1], -1)
		for i := range args {
			args[i] = strings.Trim(args[i], "'")
		}
		// Only validate, which calls nothing, reads the sample configuration.
		var env []string
		if args[0] == "validate" {
			env = []string{"OPENAI_API_KEY=a", "LABELLING_KEY=b", "ONCALL_KEY=c"}
		}
		if p := f.requireExitStatus(
			0,
			harness.Start(t, harness.Command{Args: args, Dir: f.dir, Env: env}),
		); p.Stdout() == "" {
			t.Errorf("%s printed nothing", command[0])
		}
	}
}
