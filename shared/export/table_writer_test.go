package export

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/formula"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

func encodeSuccess(id, answer string) string {
	return fmt.Sprintf(
		`{"custom_id":%s,"response":{"status_code":200,"body":{"choices":[{"message":{"content":%s},`+
			`"finish_reason":"stop"}]}},`+
			`"error":null,"generation":{"model":"m","request_hash":"abc","usage":{"input_tokens":7,"output_tokens":3}}}`,
		protocol.Quote(id),
		protocol.Quote(answer),
	)
}

func newInput(url string, columns []string, batchLines ...string) Input {
	return Input{Endpoint: url, Columns: columns, ForEachLine: func(visit func([]byte) error) error {
		for _, line := range batchLines {
			if err := visit([]byte(line)); err != nil {
				return err
			}
		}
		return nil
	}}
}

// encodeSchemaLine returns a batch line whose schema has fields of any type.
func encodeSchemaLine(fields []string) string {
	var properties []string
	for _, field := range fields {
		properties = append(properties, fmt.Sprintf("%s:{}", protocol.Quote(field)))
	}
	return encodeLineWithSchema(`{"properties":{` + strings.Join(properties, ",") + `}}`)
}

func encodeLineWithSchema(schema string) string {
	return `{"body":{"response_format":{"json_schema":{"schema":` + schema + `}}},"barge_check_schema":true}`
}

func newTestWriter(t testing.TB, w io.Writer, format *Format, input Input) Writer {
	t.Helper()
	writer, err := format.NewWriter(w, input)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(writer.Close)
	return writer
}

// writeCSV takes batch lines and result lines in turn.
func writeCSV(t *testing.T, columns, fields []string, lines ...string) string {
	var out strings.Builder
	w := newTestWriter(t, &out, CSV, newInput(endpoint.Chat, columns, encodeSchemaLine(fields)))
	for pair := range slices.Chunk(lines, 2) {
		if err := w.Write([]byte(pair[0]), []byte(pair[1])); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Finish(); err != nil {
		t.Fatal(err)
	}
	csvText, hasBOM := strings.CutPrefix(out.String(), "\xef\xbb\xbf")
	if !hasBOM {
		t.Fatal("without a BOM, Excel garbles all but ASCII")
	}
	return csvText
}

func TestCSVWriterOutput(t *testing.T) {
	got := writeCSV(
		t,
		[]string{"n", "text"},
		[]string{"label", "tags"},
		`{"source":{"text":"a, b","n":9007199254740993}}`,
		encodeSuccess("007", `{"tags":[1],"label":"bug"}`),
		`{"source":{"n":null}}`,
		`{"custom_id":"b","response":{"status_code":400,"body":{"error":{"message":"Too long"}}},"error":null}`,
		`{"source":{"n":-1.50}}`,
		`{"custom_id":"c","response":null,"error":{"code":"batch_cancelled","message":"Not run"}}`,
		`{}`,
		strings.Replace(encodeSuccess("d", `{"label":1}`), `"error":null`, `"error":{"code":"schema","message":"No fit"}`, 1),
	)
	expected := `n,text,barge_id,barge_status,barge_answer,barge_finish_reason,barge_error,barge_model,` +
		`barge_input_tokens,barge_output_tokens,barge_request_hash,barge_route_hash,barge_sample,barge_incomplete,` +
		`barge_extra,barge_cost_usd,barge_label,barge_tags
9007199254740993,"a, b",007,succeeded,"{""tags"":[1],""label"":""bug""}",stop,,m,7,3,abc,,1,,,,bug,[1]
,,b,failed,,,HTTP 400: Too long,,,,,,1,,,,,
-1.50,,c,cancelled,,,batch_cancelled: Not run,,,,,,1,,,,,
,,d,failed,"{""label"":1}",stop,schema: No fit,m,7,3,abc,,1,,,,,
`
	if got != expected {
		t.Fatalf("got\n%s", got)
	}
}

func TestColumnNamesNeverCollide(t *testing.T) {
	columns := []string{"Barge_ID", "barge_label", "=a", "=A"}
	header := writeCSV(t, columns, []string{"status", "label", "answer_status"})
	if !strings.HasPrefix(header, "Barge_ID_2,barge_label_2,'=a,'=A_2,barge_id,") ||
		!strings.HasSuffix(header, ",barge_answer_status,barge_label,barge_answer_answer_status\n") {
		t.Fatalf("got %q", header)
	}
}

func TestFinishReturnsWriteError(t *testing.T) {
	reader, out := io.Pipe()
	reader.Close()
	if err := newTestWriter(t, out, CSV, newInput(endpoint.Chat, nil)).Finish(); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatal(err)
	}
}

func FuzzNoCellIsAFormula(f *testing.F) {
	for _, text := range []string{
		"=1+1", "+1", "-1+1", "-1", "@SUM(A1)", "\t=1", " \n=1", "\ufeff=1", "＝1", "'=1", "'a", "a;=1", "a\t=1",
		`",=1`, "plain",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.Contains(text, "\r\n") { // which csv.Reader turns into LF
			return
		}
		object := fmt.Sprintf(`{%s:%[1]s}`, protocol.Quote(text))
		csvText := writeCSV(
			t,
			[]string{text},
			[]string{text},
			`{"source":`+object+`}`,
			encodeSuccess(text, object),
			`{}`,
			encodeSuccess("a", text),
		)
		records, err := csv.NewReader(strings.NewReader(csvText)).ReadAll()
		if err != nil || len(records) != 3 {
			t.Fatalf("%q: %v", csvText, err)
		}
		for _, cell := range slices.Concat(records...) {
			isNumber := gjson.Valid(cell) && gjson.Parse(cell).Type == gjson.Number
			if strings.IndexAny(strings.TrimLeft(cell, " \t\r\n\ufeff"), "=+-@＝") == 0 && !isNumber {
				t.Fatalf("%q can run", cell)
			}
		}
		for _, cell := range []string{records[1][0], records[1][1], records[1][len(records[1])-1], records[2][3]} {
			if formula.Unescape(cell) != text {
				t.Fatalf("%q became %q", text, cell)
			}
		}
		for i, outside := range strings.Split(csvText, `"`) {
			if i%2 == 0 && strings.ContainsAny(outside, ";\t") {
				t.Fatalf("a spreadsheet could split %q", outside)
			}
		}
	})
}
