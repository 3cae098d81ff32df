package rows

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/tidwall/gjson"
)

var withModel = Input{Options: Options{Model: "m"}}

func buildBatchLine(id string) string {
	return fmt.Sprintf(`{"custom_id":%s,"method":"POST","url":"/v1/chat/completions",`+
		`"body":{"model":"m","messages":[{"role":"user","content":"hi"}]}}`, quote(id))
}

func quote(text string) string { return string(appendQuoted(nil, text)) }

func encodeUTF16(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func readAllRows(input string, in Input) ([]Row, Summary, error) {
	var got []Row
	summary, err := Read(strings.NewReader(input), in, func(row Row) error {
		row.JSON = slices.Clone(row.JSON)
		got = append(got, row)
		return nil
	})
	return got, summary, err
}

// testingT is the methods common to testing.T and rapid.T.
type testingT interface {
	Helper()
	Fatalf(format string, args ...any)
}

func mustRead(t testingT, input string, in Input) ([]Row, Summary) {
	t.Helper()
	got, summary, err := readAllRows(input, in)
	if err != nil {
		t.Fatalf("rejected: %v", err)
	}
	for i, row := range got {
		if row.Number != i+1 || !jsontext.Value(row.JSON).IsValid(allowDuplicateNames) || slices.Contains(row.JSON, '\n') {
			t.Fatalf("row %d is number %d: %.200s", i+1, row.Number, row.JSON)
		}
	}
	if summary.Rows != len(got) {
		t.Fatalf("the summary counts %d rows of %d", summary.Rows, len(got))
	}
	return got, summary
}

func extractValues(got []Row, path string) []string {
	var values []string
	for _, row := range got {
		values = append(values, gjson.GetBytes(row.JSON, path).String())
	}
	return values
}

func listIDs(got []Row) []string     { return extractValues(got, "custom_id") }
func listPrompts(got []Row) []string { return extractValues(got, "body.messages.0.content") }

func assertEqual[T comparable](t testingT, got []T, expected ...T) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Fatalf("got      %#v\nexpected %#v", got, expected)
	}
}

func requireProblems(t testingT, err error) []Problem {
	t.Helper()
	invalid, ok := errors.AsType[*InvalidError](err)
	if !ok {
		t.Fatalf("expected an InvalidError, got %v", err)
	}
	return invalid.Problems
}

// invalidInputCase is an input and the first problem that it must give.
type invalidInputCase struct {
	input    string
	in       Input
	line     int
	code     string
	fragment string
}

func (r invalidInputCase) assertFirstProblem(t *testing.T, err error) {
	t.Helper()
	first := requireProblems(t, err)[0]
	if first.Line != r.line || first.Code != r.code || !strings.Contains(err.Error(), r.fragment) {
		t.Fatalf("got %s, %q; expected %s on line %d, containing %q", first.Code, err, r.code, r.line, r.fragment)
	}
}

func runInvalidInputCases(t *testing.T, cases map[string]invalidInputCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			_, _, err := readAllRows(c.input, c.in)
			c.assertFirstProblem(t, err)
		})
	}
}

// rejectionCase is an input and the first problem that it must give.
type rejectionCase struct {
	input   string
	options Options // with the model "m"
	line    int
	code    string
	// fragments must all occur in the message.
	fragments []string
}

func newInput(options Options) Input {
	options.Model = "m"
	return Input{Options: options}
}

func assertRejected(t *testing.T, err error, line int, code string, fragments ...string) {
	t.Helper()
	first := requireProblems(t, err)[0]
	if first.Line != line || first.Code != code {
		t.Fatalf("got %s, %q; expected %s on line %d", first.Code, first, code, line)
	}
	for _, fragment := range fragments {
		if !strings.Contains(first.Message, fragment) {
			t.Fatalf("%q lacks %q", first.Message, fragment)
		}
	}
}

func runRejectionCases(t *testing.T, cases map[string]rejectionCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			_, _, err := readAllRows(c.input, newInput(c.options))
			assertRejected(t, err, c.line, c.code, c.fragments...)
		})
	}
}

// readBodies returns the request body of each row, after its model.
func readBodies(t testingT, input string, options Options) []string {
	t.Helper()
	actual, _ := mustRead(t, input, newInput(options))
	var bodies []string
	for _, row := range actual {
		body := strings.TrimPrefix(string(ParseLine(row.JSON).Body), `{"model":"m",`)
		bodies = append(bodies, strings.TrimSuffix(body, "}"))
	}
	return bodies
}
