package cli_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
)

func TestRowsWithEmptyPromptsAreSkippedByEveryCommand(t *testing.T) {
	f := newFixture(t)
	f.writeFile("in.jsonl", `{"id":"a","text":null}`+"\n"+`{"id":"b","text":"late"}`+"\n"+`{"id":"c"}`)
	const options = " in.jsonl --model m --template Classify:{{text}}"

	printed := f.runCommand(0, "validate --print"+options)
	f.assertEqual("printed ids", gjson.Get(printed.Stdout(), "..#.custom_id").Raw, `["b"]`)
	f.assertContains(printed.Stderr(), "Valid: 3 rows", "Skipped: 2 rows")
	summary := gjson.Parse(f.runCommand(0, "validate --json"+options).Stdout())
	f.assertEqual("counts", summary.Get("[rows,skipped_rows,models.0.rows]").Raw, "[3,2,1]")

	f.runCommand(0, "run --output run.csv"+options)
	f.startServer("")
	f.runCommand(0, "submit --output submit.csv"+options)
	for _, name := range []string{"run.csv", "submit.csv"} {
		f.assertEqual("ids", f.getColumn(f.readFile(name), "id"), []string{"a", "b", "c"})
		f.assertEqual("statuses", f.getColumn(f.readFile(name), "barge_status"), []string{"skipped", "succeeded", "skipped"})
	}
	f.assertEqual("calls", f.upstream.CallsPerRow(), map[string]int{"Classify:late": 2})
}

func TestAmbiguousInputIsRejectedBeforeAnyCall(t *testing.T) {
	f := newFixture(t)
	f.writeFile("tasks.jsonl", `{"prompt":"add","solution":"a+b"}`)
	f.writeFile("reviews.csv", "review\nIt broke.\nIt works.\n")
	f.writeFile("report.csv", "prompt,hours\nlate,1\nbroken,2\nTotal,3\n")
	f.writeFile("turns.jsonl", `{"turns":["a","b"]}`)
	fragmentsByArguments := map[string][]string{
		"tasks.jsonl":                              {`"solution"`, "--prompt-column", "--send-extra-fields"},
		"reviews.csv":                              {`"review"`, "--no-header"},
		"report.csv":                               {"line 4", "footer"},
		"turns.jsonl --prompt-column turns":        {"--template"},
		"reviews.csv --system a --system b":        {"--system takes one value"},
		"reviews.csv --template=":                  {"--template is empty"},
		`tasks.jsonl --params {"background":true}`: {"background"},
	}
	for arguments, fragments := range fragmentsByArguments {
		f.assertContains(f.runCommand(2, "run --model m "+arguments).Stderr(), fragments...)
	}
	f.startServer("")
	for arguments, fragments := range fragmentsByArguments {
		f.assertContains(f.runCommand(2, "submit --model m "+arguments).Stderr(), fragments...)
	}
	f.assertEqual("calls", f.callCount(), 0)

	f.runCommand(0, "submit --wait --model m tasks.jsonl --send-extra-fields")
	f.assertEqual("the extra field", gjson.Get(f.upstream.Log()[0].Body, "solution").Str, "a+b")
	f.runCommand(0, "submit --wait --model m reviews.csv --no-header")
	f.assertEqual("calls for the first line", f.upstream.Calls("review"), 1)
}

func TestEachFileFlagCreatesOneRowPerFile(t *testing.T) {
	f := newFixture(t)
	const first, second = "One.\nTwo.\n", `[{"role":"user","content":"a log"}]`
	f.writeFile("docs/a.txt", "\ufeff"+first)
	f.writeFile("docs/empty.txt", "")
	f.writeFile("docs/more/b.txt", second)
	f.writeFile("docs/.git/config", "secret")
	const files = " docs/a.txt docs/empty.txt docs/more/b.txt"
	const options = " --model m --system Summarize:{{path}}"

	f.assertContains(f.runCommand(2, "run"+files+options).Stderr(), "docs/a.txt", "--each-file")
	f.assertContains(f.runCommand(2, "run docs --output docs/more/out.csv"+options).Stderr(), "inside the input directory")
	f.runCommand(0, "run --each-file --output named.csv"+files+options)
	f.startServer("")
	f.assertContains(f.runCommand(2, "submit"+files+options).Stderr(), "--each-file")
	f.runCommand(0, "submit docs --output directory.csv"+options)
	for _, name := range []string{"named.csv", "directory.csv"} {
		table := f.readFile(name)
		f.assertEqual("ids", f.getColumn(table, "barge_id"), strings.Fields(files))
		f.assertEqual("contents", f.getColumn(table, "content"), []string{first, "", second})
		f.assertEqual("statuses", f.getColumn(table, "barge_status"), []string{"succeeded", "skipped", "succeeded"})
	}
	f.assertEqual("calls", f.upstream.CallsPerRow(), map[string]int{first: 2, second: 2})
	printed := f.runCommand(0, "validate --print --limit 1 docs"+options).Stdout()
	f.assertEqual("the system prompt", gjson.Get(printed, "body.messages.0.content").Str, "Summarize:docs/a.txt")

	f.writeFile("docs/photo.bmp", "BM\xff\xe0\x00")
	for _, command := range []string{"validate", "submit"} {
		f.assertContains(f.runCommand(2, command+" docs"+options).Stderr(), "photo.bmp", "not text")
	}
}

func TestResultTableIsInputWithoutItsFormulaGuard(t *testing.T) {
	f := newFixture(t)
	f.writeFile("in.csv", "id,+text\n1,- a list\n2,'=quoted\n")
	const options = " --model m --prompt-column +text --output "
	f.runCommand(0, "run in.csv"+options+"first.csv")
	f.runCommand(0, "run first.csv"+options+"second.csv")
	f.assertEqual("calls", f.upstream.CallsPerRow(), map[string]int{"- a list": 2, "'=quoted": 2})
	f.assertEqual("cells", f.getColumn(f.readFile("second.csv"), "'+text"), []string{"'- a list", "''=quoted"})
	harness.AssertNotContains(f, "second.csv", f.readFile("second.csv"), "''+text")
}
