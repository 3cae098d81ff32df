package result_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
)

func TestEncodeProducesOneLineOfValidJSON(t *testing.T) {
	text := rapid.OneOf(
		rapid.String(),
		rapid.SampledFrom([]string{"a\u2028b\u2029c\u0085", `,"generation":{"row":7,`, "\r\n"}),
	)
	rapid.Check(t, func(t *rapid.T) {
		content := text.Draw(t, "content")
		model := text.Draw(t, "model")
		row := rapid.IntRange(1, 5_000_000).Draw(t, "row")
		quoted, _ := json.Marshal(content)
		quoted = bytes.ReplaceAll(quoted, []byte(`\u2028`), []byte("\u2028"))
		body := "{\r\n  \"a\": 1,\"generation\":{\"row\":9,\"text\":" + string(quoted) + "}\r\n}\n"
		line := (&result.Line{
			Batch: "batch_1", CustomID: quoted, Response: &result.Response{Status: 200, Body: []byte(body)},
			Generation: result.Generation{Row: row, Model: model},
		}).Encode()

		var actual struct {
			CustomID string `json:"custom_id"`
			Response struct {
				Body struct{ Generation struct{ Text string } }
			}
		}
		err := json.Unmarshal(line, &actual)
		if err != nil || actual.CustomID != content || actual.Response.Body.Generation.Text != content {
			t.Fatalf("%s: %v", line, err)
		}
		if strings.ContainsAny(string(line), "\r\n\u2028\u2029\u0085") {
			t.Fatalf("a client could split %q", line)
		}
		renumbered := result.WithRow(line, 12)
		if result.ParseRowNumber(line) != row || result.ParseRowNumber(renumbered) != 12 || !json.Valid(renumbered) {
			t.Fatalf("row %d of %s", result.ParseRowNumber(line), line)
		}
	})
}

func TestEncodeReplacesInvalidUTF8(t *testing.T) {
	line := (&result.Line{CustomID: []byte(`"a"`), Response: &result.Response{Body: []byte("\"caf\xe9\"")}}).Encode()
	if !utf8.Valid(line) || !json.Valid(line) {
		t.Errorf("got %q", line)
	}
}

func TestGroupsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var group, reader result.Group
		var expected, actual []result.Result
		for range rapid.IntRange(0, 10).Draw(t, "results") {
			r := result.Result{
				Row:      rapid.IntMin(1).Draw(t, "row"),
				Failed:   rapid.Bool().Draw(t, "failed"),
				Fallback: rapid.Bool().Draw(t, "fallback"),
				Model:    rapid.StringN(0, 20, 80).Draw(t, "model"),
				Usage:    rapid.Make[batch.Usage]().Draw(t, "usage"),
				Cost:     batch.Money(rapid.Int64().Draw(t, "cost")),
				Line:     []byte("{" + rapid.String().Draw(t, "line")),
			}
			r.RequestedModelHash = rapid.Uint32().Draw(t, "requested model")
			r.Savings = rapid.Make[batch.Savings]().Draw(t, "savings")
			group.Add(&r)
			expected = append(expected, r)
		}
		err := reader.Each(group.Encode(nil), func(r *result.Result, _ []byte) error {
			actual = append(actual, *r)
			return nil
		})
		if err != nil || !reflect.DeepEqual(actual, expected) {
			t.Fatalf("got %v, %v; expected %v", actual, err, expected)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add((&result.Result{Row: 3, Model: "m", Line: []byte("{}")}).Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, size, err := result.Decode(data)
		if err != nil {
			return
		}
		decoded, _, err := result.Decode(r.Append(nil))
		if size > len(data) || err != nil || decoded.Row != r.Row || !bytes.Equal(decoded.Line, r.Line) {
			t.Fatalf("%v was decoded as %v, %v", r, decoded, err)
		}
	})
}
