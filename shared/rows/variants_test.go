package rows

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEachRowRunsOnEachModelAndSample(t *testing.T) {
	options := Options{Models: []string{"a", "b"}, Samples: 2, Limit: 2}
	actual, summary := mustRead(t, "id,prompt\n7,hi\n8,\n9,unread\n", Input{Options: options})
	assertEqual(t, listIDs(actual), "7@a#1", "7@a#2", "7@b#1", "7@b#2", "8@a#1", "8@a#2", "8@b#1", "8@b#2")
	assertEqual(t, summary.Models, ModelUse{Name: "a", FirstLine: 2, Rows: 4}, ModelUse{Name: "b", FirstLine: 2, Rows: 4})
	assertEqual(t, []int{summary.SkippedRows}, 4)
	for index, row := range actual {
		line := ParseLine(row.JSON)
		if line.Model != options.Models[index/2%2] || line.Sample != index%2+1 || line.Skipped != (index >= 4) {
			t.Errorf("row %d is %s", row.Number, row.JSON)
		}
	}

	// A variant's request equals that of a plain run, so that either reuses the other's result.
	plain, _ := mustRead(t, "id,prompt\n7,hi\n", Input{Options: Options{Model: "b"}})
	assertEqual(t, extractValues(actual[3:4], "body"), extractValues(plain, "body")...)
	assertEqual(t, extractValues(actual[3:4], "source"), extractValues(plain, "source")...)
}

func TestVariantsOfBatchLines(t *testing.T) {
	actual, summary := mustRead(t, buildBatchLine("x"), Input{Options: Options{Models: []string{"a", "b"}}})
	assertEqual(t, listIDs(actual), "x@a", "x@b")
	assertEqual(t, extractValues(actual, "body.model"), "a", "b")
	assertEqual(t, []bool{summary.Verbatim}, false)

	actual, summary = mustRead(t, buildBatchLine("x"), Input{Options: Options{Samples: 2}})
	assertEqual(t, listIDs(actual), "x#1", "x#2")
	assertEqual(t, summary.Models, ModelUse{Name: "m", FirstLine: 1, Rows: 2})
}

func TestInvalidVariantsAreRejected(t *testing.T) {
	const input = "prompt\nfirst\nsecond\n"
	newCase := func(options Options, limits Limits, line int, code, fragment string) invalidInputCase {
		in := Input{Options: options, Limits: limits}
		return invalidInputCase{input: input, in: in, line: line, code: code, fragment: fragment}
	}
	withChoices := Options{Model: "m", Samples: 2, Params: []byte(`{"n":2}`)}
	runInvalidInputCases(t, map[string]invalidInputCase{
		"negative": newCase(Options{Model: "m", Samples: -1}, Limits{}, 0, CodeInvalidOption, "samples must be"),
		"both":     newCase(Options{Model: "m", Models: []string{"a"}}, Limits{}, 0, CodeInvalidOption, "not both"),
		"repeated": newCase(Options{Models: []string{"a", "b", "a"}}, Limits{}, 0, CodeInvalidOption, "twice"),
		"blank":    newCase(Options{Models: []string{"a", " "}}, Limits{}, 0, CodeInvalidOption, "must be a name"),
		"choices":  newCase(withChoices, Limits{}, 2, CodeInvalidOption, `"n"`),
		"rows":     newCase(Options{Model: "m", Samples: 3}, Limits{Rows: 5}, 3, CodeTooManyRows, "limit of 5"),
		"id":       newCase(Options{Model: "m", Samples: 2}, Limits{IDBytes: 6}, 2, CodeInvalidID, "limit of 6"),
		"prefix":   newCase(Options{Model: "m", ColumnPrefix: "=a"}, Limits{}, 0, CodeInvalidOption, "column_prefix"),
	})
}

func TestVariantIDsAreDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a@#1]{1,3}`)
		ids := rapid.SliceOfNDistinct(name, 1, 12, rapid.ID).Draw(t, "ids")
		options := Options{
			Models:  rapid.SliceOfNDistinct(name, 1, 3, rapid.ID).Draw(t, "models"),
			Samples: rapid.IntRange(1, 11).Draw(t, "samples"),
		}
		if options.checkVariants(DefaultLimits()) != nil {
			t.Skip("the models are ambiguous")
		}
		actual, _ := mustRead(t, "id,prompt\n"+strings.Join(ids, ",p\n")+",p\n", Input{Options: options})
		distinctIDs := slices.Compact(slices.Sorted(slices.Values(listIDs(actual))))
		assertEqual(t, []int{len(distinctIDs)}, len(ids)*options.CountVariants())
	})
}
