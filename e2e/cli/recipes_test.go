package cli_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/parquet"
	"github.com/barge/barge/shared/tabular/xlsx"
)

// recipePattern matches a heading, and the first shell block below it.
var recipePattern = regexp.MustCompile("(?m)^## (.+)\n(?:(?:[^#\n].*)?\n)*?```sh\n((?s:.*?))^```$")

// recipeTests check the recipes of docs/recipes.md, by heading. runRecipe runs the recipe's commands.
var recipeTests = map[string]func(f *fixture, runRecipe func()){
	"Evaluate two models, with four samples and a judge": func(f *fixture, runRecipe func()) {
		f.writeFile("gsm8k.jsonl", `{"question": "What is 2 + 2?", "answer": "2 + 2 = <<2+2=4>>4\n#### 4"}`)
		f.upstream.SetScript(func(call fake.Call) fake.Reply {
			if call.Model == "judge" {
				return fake.Reply{Text: fmt.Sprintf(`{"correct":%t}`, strings.HasSuffix(call.Prompt, "from large"))}
			}
			return fake.Reply{Text: "from " + call.Model}
		})
		runRecipe()
		f.assertEqual("grades", f.readRows("graded.parquet", "try_model", "try_sample", "judge_correct"), []string{
			"small 1 false", "small 2 false", "small 3 false", "small 4 false",
			"large 1 true", "large 2 true", "large 3 true", "large 4 true",
		})
		f.assertEqual("the judge's rows", gjson.Get(f.readFile("graded.json"), "request_counts.completed").Int(), int64(8))
	},
	"Classify a Parquet file, then only next week's new rows": func(f *fixture, runRecipe func()) {
		f.writeColumn("tickets.parquet", "text", fake.Tag("old"))
		runRecipe()
		f.writeColumn("tickets.parquet", "text", fake.Tag("new"), fake.Tag("old"))
		runRecipe()
		f.assertEqual("calls", f.upstream.CallsPerRow(), map[string]int{"old": 1, "new": 1})
		f.assertEqual("labels", f.readRows("labels.parquet", "barge_answer"),
			[]string{fake.ExpectedText("new"), fake.ExpectedText("old")})
	},
	"A workbook in and out": func(f *fixture, runRecipe func()) {
		f.writeColumn("survey.xlsx", "comment", "=1+"+fake.Tag("a"))
		runRecipe()
		f.assertEqual("summaries", f.readRows("summaries.xlsx", "comment", "barge_answer"),
			[]string{"=1+[[a]] " + fake.ExpectedText("a")})
	},
	"Embed a corpus": func(f *fixture, runRecipe func()) {
		f.writeFile("corpus.jsonl", strings.Repeat(`{"text":"same"}`+"\n", 2))
		f.upstream.SetScript(fake.Always(fake.Reply{Embed: func(string) string { return "[0.5,-1]" }}))
		runRecipe()
		f.assertEqual("vectors", f.readRows("vectors.parquet", "barge_answer"), []string{"[0.5,-1]", "[0.5,-1]"})
		f.assertEqual("calls", f.callCount(), 1)
	},
	"Caption a directory": func(f *fixture, runRecipe func()) {
		f.writeFile("photos/a.png", testPNG)
		runRecipe()
		f.assertContains(f.upstream.Log()[0].Body, "Write a caption.", "data:image/png;base64,"+testPNGBase64)
		f.assertEqual("paths", f.getColumn(f.readFile("captions.csv"), "path"), []string{"photos/a.png"})
	},
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	page := harness.ReadFile(t, "../../docs/recipes.md")
	recipes := recipePattern.FindAllStringSubmatch(page, -1)
	harness.AssertEqual(t, "recipes", len(recipes), len(recipeTests))
	harness.AssertEqual(t, "shell blocks", strings.Count(page, "```sh"), len(recipeTests))
	for _, recipe := range recipes {
		t.Run(recipe[1], func(t *testing.T) {
			f := newFixture(t)
			test := recipeTests[recipe[1]]
			if test == nil {
				t.Fatal("recipeTests has no entry for this heading")
			}
			// The harness appends the binary's path, which the shell takes as $0.
			shell := []string{"sh", "-ec", `barge() { "$0" "$@"; }` + "\n" + recipe[2]}
			test(f, func() {
				f.requireExitStatus(0, harness.Start(t, harness.Command{Wrapper: shell, Dir: f.dir, Env: f.env}))
			})
		})
	}
}

// writeColumn writes a Parquet file or a workbook that has one column of texts.
func (f *fixture) writeColumn(name, column string, texts ...string) {
	var content bytes.Buffer
	columns := []tabular.Column{{Name: column, Type: tabular.Type{Kind: batch.ColumnString}}}
	var writer tabular.Writer
	if strings.HasSuffix(name, ".xlsx") {
		writer = xlsx.NewWriter(&content, columns, spool.Options{})
	} else {
		writer = parquet.NewWriter(&content, columns)
	}
	defer writer.Close()
	for _, text := range texts {
		harness.RequireNoError(f, writer.Write([]tabular.Value{tabular.NewString(text)}))
	}
	harness.RequireNoError(f, writer.Finish())
	f.writeFile(name, content.String())
}

// readRows returns the named cells of each row of a Parquet file or a workbook, separated by spaces.
func (f *fixture) readRows(name string, columns ...string) (lines []string) {
	newReader := parquet.NewReader
	if strings.HasSuffix(name, ".xlsx") {
		newReader = xlsx.NewReader
	}
	content := strings.NewReader(f.readFile(name))
	limits := tabular.ReadOptions{MaxBytes: 1 << 20, MaxRowBytes: 1 << 20}
	reader := harness.Must(newReader(io.NewSectionReader(content, 0, content.Size()), limits))(f)
	defer reader.Close()
	for {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return lines
		}
		harness.RequireNoError(f, err)
		var cells []string
		for _, column := range columns {
			cells = append(cells, row.Cells[slices.Index(tabular.ListNames(reader.Columns()), column)].Text)
		}
		lines = append(lines, strings.Join(cells, " "))
	}
}
