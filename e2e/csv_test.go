package e2e_test

import (
	"encoding/binary"
	"encoding/csv"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

type fields = map[string]any

func newFileBatch(client *harness.Client, name, content string, options fields) fields {
	body := fields{"input_file_id": client.Upload(name, content), "model": "echo"}
	maps.Copy(body, options)
	return body
}

// The echo model returns each prompt, which shows how the file was parsed.
func TestInputFormatsAreDetected(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, harness.Options{})
	numbered := []string{"row-1", "row-2"}
	exact := []string{"007", "9007199254740993"}
	plain := []string{"Why?", "Café, or thé"}
	for name, c := range map[string]struct {
		content      string
		options      fields
		ids, prompts []string
	}{
		"short.jsonl": {
			`{"prompt":"Why?"}` + "\n" + `{"custom_id":"b","messages":[{"role":"user","content":"Café, or thé"}]}`,
			nil,
			[]string{"row-1", "b"},
			plain,
		},
		"lines.csv": {
			"Say \"hi\", then go\r\n\r\nA 5\" nail\r\n",
			nil,
			numbered,
			[]string{`Say "hi", then go`, `A 5" nail`},
		},
		"prose.csv":  {"Hello, world\nGoodbye, moon\n", nil, numbered, []string{"Hello, world", "Goodbye, moon"}},
		"quoted.csv": {"\"One\ntwo\"\n\"He said \"\"no\"\"\"\n", nil, numbered, []string{"One\ntwo", `He said "no"`}},
		"header.csv": {"\ufeffcustom_id,prompt\r\n007,Why?\r\n9007199254740993,\"Café, or thé\"\r\n", nil, exact, plain},
		"semicolon.csv": {
			"Tickets of May;;\n;;\n ID ; Prompt ;Note\n007;Why?;x\n;;\n9007199254740993;Café, or thé;y\n",
			nil,
			exact,
			plain,
		},
		"unicode.txt": {
			encodeUTF16(binary.LittleEndian, "PROMPT\tid\r\nWhy?\t007\r\nCafé, or thé\t9007199254740993\r\n"),
			nil,
			exact,
			plain,
		},
		"columns.csv": {
			"ticket,text\n007,Why?\n9007199254740993,\"Café, or thé\"\n",
			fields{"prompt_column": "text", "id_column": "ticket"},
			exact,
			plain,
		},
		"template.jsonl": {
			`{"n":9007199254740993,"q":"{{n}}"}` + "\n" + `{"n":1.50,"q":"\"b\""}`, fields{"template": `{"x": {{n}}} {{q}}`},
			numbered, []string{`{"x": 9007199254740993} {{n}}`, `{"x": 1.50} "b"`},
		},
		"limit.csv": {"prompt\nWhy?\n\"Café, or thé\"\nToo far\n", fields{"limit": 2}, numbered, plain},
	} {
		t.Run(name, func(t *testing.T) {
			client := server.For(t)
			var prompts []string
			id := client.Create(newFileBatch(client, name, c.content, c.options)).ID
			for _, result := range client.CheckSucceeded(id, c.ids).Results {
				prompts = append(prompts, result.Text())
			}
			harness.AssertEqualSlices(t, "prompts", prompts, c.prompts)
		})
	}
}

func TestUnsupportedFileIsRejectedWithReason(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, harness.Options{})
	for name, c := range map[string]struct {
		content string
		cause   []string
	}{
		"latin1.csv":   {"prompt\nfine\ncaf\xe9\n", []string{"line 3", "UTF-8"}},
		"tickets.xlsx": {"PK\x03\x04\x14\x00\x06\x00[Content_Types].xml xl/workbook.xml", []string{"workbook"}},
		"rows.gz":      {"\x1f\x8b\x08\x00\x00\x00\x00\x00", []string{"gzip"}},
		"rows.json":    {"[\n  {\"prompt\": \"a\"},\n  {\"prompt\": \"b\"}\n", []string{"JSON array is not closed"}},
	} {
		assertRejected(t, tryUpload(t, server.Client, name, c.content), http.StatusBadRequest, c.cause...)
	}
	harness.AssertEqualSlices(t, "files", listIDs(server.Client, "/v1/files"), nil)

	table := func(options fields) harness.Response {
		return tryCreate(server.Client, newFileBatch(server.Client, "t.csv", "ticket,subject\n1,Hello\n2,Bye\n", options))
	}
	assertRejected(t, table(nil), http.StatusBadRequest, "ticket", "subject", "prompt")
	assertRejected(t, table(fields{"template": "{{body}}"}), http.StatusBadRequest, "body", "subject")
	assertRejected(t, table(fields{"prompt_column": "subject", "model": ""}), http.StatusBadRequest, "model")
	harness.AssertEqualSlices(t, "batches", listIDs(server.Client, "/v1/batches"), nil)
}

func TestSystemAndParamsApplyToEveryRow(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, nil)
	body := newFileBatch(
		server.Client,
		"t.csv",
		"prompt,note\n[[row-1]],private\n",
		fields{"model": "m", "system": "Be brief.", "params": fields{"max_tokens": 5}},
	)
	server.CheckSucceeded(server.Create(body).ID, []string{"row-1"})
	assertSentBody(
		t,
		upstream,
		"row-1",
		`{"model":"m","max_tokens":5,"messages":[{"role":"system","content":"Be brief."},`+
			`{"role":"user","content":"[[row-1]]"}]}`,
	)
}

// getResultsCSV returns the header of a batch's CSV export, and each record keyed by column name.
func getResultsCSV(t *testing.T, client *harness.Client, id string) (header []string, records []map[string]string) {
	t.Helper()
	response := client.DoOK(http.MethodGet, "/v1/batches/"+id+"/results?format=csv", nil)
	harness.AssertContains(t, "the content type", response.Header.Get("Content-Type"), "text/csv")
	lines, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(response.Body, "\ufeff"))).ReadAll()
	harness.RequireNoError(t, err)
	for _, line := range lines[1:] {
		record := map[string]string{}
		for i, cell := range line {
			record[lines[0][i]] = cell
		}
		records = append(records, record)
	}
	return lines[0], records
}

func TestResultsAsCSV(t *testing.T) {
	t.Parallel()
	release := make(gate)
	replies := map[string]fake.Reply{
		"007": {Text: "Two\nlines, \"quoted\""},
		"b":   {Text: `=HYPERLINK("x")`},
		"c":   badRequest,
		"a":   {Until: release},
	}
	_, server := startServer(t, func(call fake.Call) fake.Reply { return replies[call.Row] })
	const file = "id,prompt,team\n007,[[007]],Zürich\na,[[a]],slow\nb,[[b]],@SUM(A1)\nc,[[c]],\n"
	id := server.Create(newFileBatch(server.Client, "t.csv", file, fields{"model": "m"})).ID
	harness.WaitUntil(t, "three results", func() bool { return len(server.Results(id)) == 3 })
	_, early := getResultsCSV(t, server.Client, id)
	harness.AssertEqual(t, "while it runs, the row after a gap", early[1]["id"]+early[1]["barge_id"], "bb")

	close(release)
	outcome := server.Check(id, "completed", []string{"007", "a", "b", "c"})
	header, records := getResultsCSV(t, server.Client, id)
	harness.AssertEqualSlices(t, "the input's own columns", header[:3], []string{"id", "prompt", "team"})
	for column, expected := range map[string]string{
		"id": "007", "team": "Zürich", "barge_id": "007", "barge_status": "succeeded", "barge_answer": replies["007"].Text,
		"barge_finish_reason": "stop", "barge_error": "", "barge_model": "m",
		"barge_output_tokens": fmt.Sprint(outcome.Results[0].Usage().Output),
		"barge_request_hash":  outcome.Results[0].Get("generation.request_hash").Str,
	} {
		harness.AssertEqual(t, column, records[0][column], expected)
	}
	harness.AssertEqual(t, "a formula in the input", records[2]["team"], "'@SUM(A1)")
	harness.AssertEqual(t, "a formula in a response", records[2]["barge_answer"], `'=HYPERLINK("x")`)
	harness.AssertEqual(t, "status of a failed row", records[3]["barge_status"], "failed")
	harness.AssertContains(t, "its error", records[3]["barge_error"], "the prompt is too long")
}
