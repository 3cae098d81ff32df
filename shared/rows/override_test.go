package rows

import (
	"strings"
	"testing"
)

func applyOverride(params string, limits Limits, line []byte) ([]byte, error) {
	override, err := NewParamsOverride([]byte(params), limits)
	if err != nil {
		return nil, err
	}
	return override.Apply(line)
}

func TestOverrideReplacesAddsAndRemovesFields(t *testing.T) {
	const input = `{"id":"a","prompt":"hi","max_tokens":5,"seed":1}` + "\n" + `{"id":"b","prompt":""}`
	lines, _ := mustRead(t, input, newInput(Options{Samples: 2}))
	const params = `{"max_tokens":50,"seed":null,"model":"other","top_p":0.5}`
	actual, err := applyOverride(params, Limits{}, lines[1].JSON)
	if err != nil {
		t.Fatal(err)
	}
	parsed := ParseLine(actual)
	assertEqual(t, []string{string(parsed.Body), string(parsed.CustomID), string(parsed.Source)},
		`{"model":"other","messages":[{"role":"user","content":"hi"}],"max_tokens":50,"top_p":0.5}`,
		`"a#2"`, string(ParseLine(lines[1].JSON).Source))

	skipped, _ := applyOverride(params, Limits{}, lines[2].JSON)
	assertEqual(t, []string{string(skipped)}, string(lines[2].JSON))
}

func TestInvalidOverrideIsRejected(t *testing.T) {
	lines, _ := mustRead(t, "prompt\nhi\n", newInput(Options{Schema: []byte(`{"type":"object"}`)}))
	for params, fragment := range map[string]string{
		`[]`:                       "not a JSON object",
		`{"stream":true}`:          "cannot stream",
		`{"messages":null}`:        "comes from each row",
		`{"model":null}`:           "model is missing",
		`{"response_format":null}`: "schema",
		`{"stop":"` + strings.Repeat("a", 500) + `"}`: "limit",
	} {
		_, err := applyOverride(params, Limits{RowBytes: 500}, lines[0].JSON)
		if !strings.Contains(requireProblems(t, err)[0].Message, fragment) {
			t.Errorf("%.40s: got %v, expected %q", params, err, fragment)
		}
	}
}
