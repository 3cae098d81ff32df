package rows

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func TestAnyArrayReadsBack(t *testing.T) {
	type element struct {
		Text   string     `json:"text"`
		Nested [][]string `json:"nested"`
	}
	rapid.Check(t, func(t *rapid.T) {
		var elements []element
		var expected []string
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`a[a\]\[{}",\\\n ]{0,8}`), 1, 5).Draw(t, "texts") {
			elements = append(elements, element{Text: text, Nested: [][]string{{text}, {}}})
			expected = append(expected, text)
		}
		input, _ := json.Marshal(elements, jsontext.Multiline(rapid.Bool().Draw(t, "isIndented")))
		actual, _ := mustRead(t, string(input), newInput(Options{Template: "{{text}}"}))
		assertEqual(t, listPrompts(actual), expected...)
		assertEqual(t, extractValues(actual, "source.nested.0.0"), expected...)
	})
}

func TestArrayHoldsPromptsOrBatchLines(t *testing.T) {
	actual, _ := mustRead(t, ` ["a", "b"] `, withModel)
	assertEqual(t, listPrompts(actual), "a", "b")
	actual, summary := mustRead(t, "[\n"+buildBatchLine("a")+",\n"+buildBatchLine("b")+"]", Input{})
	assertEqual(t, listIDs(actual), "a", "b")
	if summary.Verbatim || actual[1].Line != 3 {
		t.Errorf("the summary is %+v, and the second row is on line %d", summary, actual[1].Line)
	}
}

func TestInvalidArrays(t *testing.T) {
	const row = `{"prompt":"a"}`
	small := Input{Options: withModel.Options, Limits: Limits{RowBytes: 200}}
	runInvalidInputCases(t, map[string]invalidInputCase{
		"truncated":       {"[" + row + "," + row, withModel, 1, CodeInvalidJSON, "not closed"},
		"two arrays":      {"[" + row + "]\n[" + row + "]", withModel, 2, CodeInvalidJSON, "text follows"},
		"no comma":        {"[" + row + "\n" + row + "]", withModel, 1, CodeInvalidJSON, "element 1"},
		"number":          {"[" + row + ",\n\n4]", withModel, 3, CodeInvalidJSON, "element 2"},
		"split number":    {`[{"prompt":"a","seed":1` + "\n2}]", withModel, 1, CodeInvalidJSON, "not valid JSON"},
		"empty":           {"[ ]", withModel, 0, CodeEmptyFile, "no rows"},
		"too large":       {`["` + strings.Repeat("a", 300) + `"]`, small, 1, CodeRowTooLarge, "limit"},
		"missing element": {"[" + row + ",," + row + "]", withModel, 1, CodeInvalidJSON, "element 2"},
	})
}

// A valid array has the same elements as with encoding/json, however its bytes arrive.
func FuzzArray(f *testing.F) {
	f.Add(` [{"a":"\\","b":[1,{"c":"]\""}]} ,` + "\n" + `"x", NaN]`)
	f.Add(`[{"a":"\\","b":[1,{"c":"]\""}]} , "x", []]`)
	f.Fuzz(func(t *testing.T, input string) {
		checkRead(t, input, Input{Name: "in.json", Options: Options{Model: "m", Template: "{{a}}"}})
		var expected []jsontext.Value
		if json.Unmarshal([]byte(input), &expected) != nil || expected == nil {
			return
		}
		source := &limitedReader{reader: iotest.OneByteReader(strings.NewReader(input)), limit: 1 << 30}
		reader := newArrayReader(&decodedInput{source: source, rest: source}, 1<<30)
		for _, element := range expected {
			if !reader.next() || string(reader.text) != string(element) {
				t.Fatalf("got %q, expected %q", reader.text, element)
			}
		}
		if reader.next() || reader.checkEnd() != nil {
			t.Fatalf("the array does not end after %d elements", len(expected))
		}
	})
}
