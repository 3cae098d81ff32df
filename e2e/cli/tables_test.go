package cli_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/tabular/tabulartest"
)

func (f *fixture) copyTableFixture(name string) {
	f.Helper()
	f.writeFile(name, harness.ReadFile(f, "../../shared/tabular/typedfile/testdata/"+name))
}

func (f *fixture) readTable(name string) tabulartest.Table {
	f.Helper()
	table, err := tabulartest.Read([]byte(f.readFile(name)), tabulartest.Options)
	harness.RequireNoError(f, err)
	return table
}

func TestEveryTableFormatIsReusedAndChained(t *testing.T) {
	f := newFixture(t)
	f.writeFile("out/.keep", "")
	f.writeFile("in.csv", "zip,prompt\n00501,[[a]]\n10001,[[b]]\n")
	longText := strings.Repeat("=\x01", 20_000)
	f.upstream.SetScript(func(call fake.Call) fake.Reply { return fake.Reply{Text: call.Row + longText} })
	f.runCommand(0, "run in.csv --model m --column-prefix a_ --output out/1.xlsx")
	f.runCommand(0, "run in.csv --model m --reuse out/1.xlsx --format records --output out/2.jsonl")
	f.runCommand(0, "run in.csv --model m --reuse out/2.jsonl --output out/3.parquet")
	f.runCommand(0, "run in.csv --model m --reuse out/3.parquet --output out/3.parquet")
	f.assertEqual("calls", f.callCount(), 2)
	f.assertEqual("the last answer", f.readTable("out/3.parquet").Rows[1][4].Text, "b"+longText)

	// The next step replaces a file whose responses it lacks.
	f.runCommand(0, "run out/1.xlsx --model echo --template {{zip}} --output out/3.parquet")
	f.assertEqual("answers", f.readTable("out/3.parquet").FormatColumn("barge_answer"), `"00501" "10001"`)
	f.assertEqual("files", f.listDirectory("out"), []string{".keep", "1.xlsx", "2.jsonl", "3.1.parquet", "3.parquet"})
}

func TestServerRetainsColumnTypesAfterARetry(t *testing.T) {
	f := newFixture(t)
	server := f.startServer("models: [{name: m, upstream: default, price: {input: 1000000, output: 0}}]")
	f.copyTableFixture("pyarrow.parquet")
	f.rejectRows("3")
	id := f.getBatchID(f.runCommand(3, "submit pyarrow.parquet --model m --template [[{{id}}]] --wait"))
	f.rejectRows()
	retry := server.Act(id, "retry")
	server.AwaitStatus(retry.ID, "completed")
	f.runCommand(0, "results --retries --output merged.parquet "+id)
	f.writeFile("retry.parquet", server.DoOK(http.MethodGet, "/v1/batches/"+retry.ID+"/results?format=parquet", nil).Body)

	input := f.readTable("pyarrow.parquet")
	merged := f.readTable("merged.parquet")
	for _, column := range input.Columns[:len(input.Columns)-1] { // the last has no type
		f.assertEqual(column.Name, merged.FormatColumn(column.Name), input.FormatColumn(column.Name))
		f.assertEqual(column.Name, merged.FormatType(column.Name), input.FormatType(column.Name))
		f.assertEqual(column.Name, f.readTable("retry.parquet").FormatType(column.Name), input.FormatType(column.Name))
	}
	f.assertEqual("statuses", merged.FormatColumn("barge_status"), `"succeeded" "succeeded" "succeeded"`)
	f.assertEqual("a dollar a token", merged.FormatColumn("barge_cost_usd"), merged.FormatColumn("barge_input_tokens"))

	f.copyTableFixture("libreoffice.xlsx")
	f.runCommand(0, "submit libreoffice.xlsx --sheet Lookup --model m --output out.xlsx")
	f.assertEqual("prompts", f.readTable("out.xlsx").FormatColumn("prompt"), `"hidden"`)

	callCount := f.callCount()
	f.writeFile("long.csv", "prompt\n"+strings.Repeat("a", 40_000))
	for _, command := range []string{"run", "submit"} {
		f.assertContains(f.runCommand(2, command+" long.csv --model echo --output long.xlsx").Stderr(), "32767 characters")
	}
	f.assertEqual("calls", f.callCount(), callCount)
}
