package schema

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/barge/barge/shared/protocol/endpoint"
)

func checkOutput(t *testing.T, s *Schema, output string) error {
	t.Helper()
	return s.Check(t.Context(), endpoint.Chat, buildChatResponse(output, "stop"), nil)
}

func mustParse(t *testing.T, text string) *instance {
	t.Helper()
	parsed, err := parseJSON(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func pickOne(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// generateSchema returns a random subschema. reference is used only below a keyword that descends into the value.
func generateSchema(random *rand.Rand, depth int, is2020 bool, reference string) string {
	if depth == 0 {
		return pickOne(random, `true`, `false`, `{}`, `{"type":"object"}`, `{"type":["array","integer"]}`, `{"const":1}`,
			`{"enum":["a",[],2.0]}`, `{"minimum":2}`, `{"pattern":"^a"}`, `{"required":["a"]}`, `{"minItems":2}`,
			`{"uniqueItems":true}`, `{"maxLength":1}`, `{"dependencies":{"a":["b"]}}`, `{"properties":{"b":true}}`)
	}
	// $ is a subschema for the same value, and @ one for a child.
	keywords := []string{
		`"allOf":[$,$]`, `"anyOf":[$,$]`, `"oneOf":[$,$]`, `"not":$`, `"if":$,"then":$,"else":$`,
		`"properties":{"a":@}`, `"patternProperties":{"^[ab]":@}`, `"additionalProperties":@`, `"propertyNames":$`,
		`"dependentSchemas":{"b":$}`, `"dependencies":{"c":$}`, `"unevaluatedProperties":@`, `"unevaluatedItems":@`,
		`"contains":@`, `"minContains":0,"maxContains":1`, `"items":[@],"additionalItems":@`,
	}
	if is2020 {
		keywords[len(keywords)-1] = pickOne(random, `"prefixItems":[@]`, `"items":@`)
	}
	var members []string
	for _, index := range random.Perm(len(keywords))[:1+random.IntN(3)] {
		var member strings.Builder
		for _, character := range keywords[index] {
			switch {
			case character == '@' && random.IntN(3) == 0:
				member.WriteString(reference)
			case character == '@' || character == '$':
				member.WriteString(generateSchema(random, random.IntN(depth), is2020, reference))
			default:
				member.WriteRune(character)
			}
		}
		members = append(members, member.String())
	}
	return "{" + strings.Join(members, ",") + "}"
}

func generateValue(random *rand.Rand, depth int) string {
	if depth == 0 {
		return pickOne(random, `1`, `2`, `"a"`, `"bc"`, `null`, `[]`, `{}`)
	}
	format := pickOne(random, `[%[1]s]`, `[%s,%s]`, `{"a":%s,"b":%s}`, `{"a":%[1]s}`, `{"b":%s,"c":%s}`)
	return fmt.Sprintf(format, generateValue(random, random.IntN(depth)), generateValue(random, random.IntN(depth)))
}

func TestEvaluatorAgreesWithLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 1))
	const draft = `"$schema":"https://json-schema.org/draft/2019-09/schema",`
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`
	forms := []struct {
		format, reference string
		is2020            bool
	}{
		{format: `{"allOf":[%s],"$defs":{"unused":%s}}`, reference: `{"$ref":"#"}`, is2020: true},
		{format: `{` + draft7 + `"anyOf":[%s,%s]}`, reference: `{"$ref":"#","minimum":2}`},
		{
			format: `{"$dynamicAnchor":"n","$ref":"b","allOf":[%s],` +
				`"$defs":{"b":{"$id":"b","$dynamicAnchor":"n","allOf":[%s]}}}`,
			reference: `{"$dynamicRef":"#n"}`,
			is2020:    true,
		},
		{
			format: `{` + draft + `"$recursiveAnchor":true,"$ref":"b","allOf":[%s],` +
				`"$defs":{"b":{"$id":"b","$recursiveAnchor":true,"allOf":[%s]}}}`,
			reference: `{"$recursiveRef":"#"}`,
		},
	}
	matchCounts := map[bool]int{}
	for index := range 400 {
		form := forms[index%len(forms)]
		document := fmt.Sprintf(form.format,
			generateSchema(random, 2, form.is2020, form.reference), generateSchema(random, 3, form.is2020, form.reference))
		s := mustCompile(t, document)
		for range 20 {
			output := generateValue(random, random.IntN(4))
			expected := s.compiled.Validate(mustParse(t, output).value)
			actual := s.checkJSON(t.Context(), output, nil)
			if (expected == nil) != (actual == nil) || actual != nil && !errors.Is(actual, ErrMismatch) {
				t.Fatalf("schema %s\noutput %s\nexpected %v\ngot %v", document, output, expected, actual)
			}
			matchCounts[actual == nil]++
		}
	}
	if min(matchCounts[true], matchCounts[false]) < 1000 {
		t.Fatalf("the cases are unbalanced: %v", matchCounts)
	}
}

func TestMetaschemaCanBeReferenced(t *testing.T) {
	s := mustCompile(t, `{"$ref":"https://json-schema.org/draft/2020-12/schema"}`)
	if err := checkOutput(t, s, ticketSchema); err != nil {
		t.Error(err)
	}
	if err := checkOutput(t, s, `{"items":{"type":"text"}}`); !errors.Is(err, ErrMismatch) {
		t.Errorf("got %v", err)
	}
}

// expressionSchema has four recursive alternatives, which differ only in a member that is checked last.
var expressionSchema = `{"anyOf":[` + strings.Repeat(
	`{"type":"object","properties":{"arg":{"$ref":"#"},"op":{"const":"other"}},"unevaluatedProperties":false},`, 3) +
	`{"type":"object","properties":{"arg":{"$ref":"#"},"op":{"const":"neg"}}},{"type":"number"}]}`

func nestExpression(depth int, leaf string) string {
	return strings.Repeat(`{"op":"neg","arg":`, depth) + leaf + strings.Repeat("}", depth)
}

func TestStepsAreLinearInDepth(t *testing.T) {
	doubling := []byte(`{"$ref":"#/$defs/0","$defs":{"40":{}`)
	for i := range 40 {
		doubling = fmt.Appendf(doubling, `,"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]}`, i, i+1)
	}
	for _, c := range []struct {
		document, output string
		isValid          bool
	}{
		{document: expressionSchema, output: nestExpression(40, "1"), isValid: true},
		{document: expressionSchema, output: nestExpression(40, `"text"`)},
		{document: string(doubling) + "}}", output: "1", isValid: true},
		{document: `{"anyOf":[{"$ref":"#"},{"$ref":"#/anyOf/0"},{"$ref":"#/anyOf/1"}]}`, output: "1"},
	} {
		s := mustCompile(t, c.document)
		output := mustParse(t, c.output)
		e := newEvaluator(t.Context(), s.graph, output, func(int64) error { return nil })
		mismatch := e.evaluate(s.compiled, output, nil).failure
		if e.err != nil || e.stepCount > 2000 || (mismatch == nil) != c.isValid {
			t.Errorf("%.60s: %d steps, error %v, failure %v", c.document, e.stepCount, e.err, mismatch)
		}
	}
}

func TestMismatchNamesDeepestValue(t *testing.T) {
	err := checkOutput(t, mustCompile(t, expressionSchema), nestExpression(2, `"text"`))
	const expected = "at '': no alternative of anyOf matches; the closest fails at '/arg/arg': got string, want object"
	if !errors.Is(err, ErrMismatch) || !strings.HasSuffix(err.Error(), expected) {
		t.Fatalf("got %v", err)
	}
}

func TestCostlyCheckIsRejectedOrCancelled(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	errNoMemory := errors.New("no memory")
	manyBranches := `{"items":{"allOf":[` + strings.Repeat(`{"minLength":0},`, 999) + `{}]}}`
	manyItems := "[" + strings.Repeat("true,", 1999) + "true]"
	for name, c := range map[string]struct {
		ctx              context.Context
		document, output string
		reserve          func(int64) error
		expected         error
	}{
		"steps": {ctx: t.Context(), document: manyBranches, output: manyItems, expected: ErrTooComplex},
		"depth": {ctx: t.Context(), document: expressionSchema, output: nestExpression(1000, "1"), expected: ErrTooComplex},
		"values": {
			ctx: t.Context(), document: `{}`, output: "[" + strings.Repeat("0,", maxValueCount) + "0]", expected: ErrTooComplex,
		},
		"cancelled": {ctx: cancelled, document: manyBranches, output: manyItems, expected: context.Canceled},
		"cancelled in a pattern": {
			ctx: cancelled, document: `{"pattern":"(a|b){1000}c"}`, output: `"` + strings.Repeat("a", 1<<20) + `"`,
			expected: context.Canceled,
		},
		"ordinary output ignores cancellation": {ctx: cancelled, document: `{"items":{}}`, output: manyItems},
		"memory is reserved": {
			ctx: t.Context(), document: `{}`, output: manyItems, reserve: func(int64) error { return errNoMemory },
			expected: errNoMemory,
		},
	} {
		if err := mustCompile(t, c.document).checkJSON(c.ctx, c.output, c.reserve); !errors.Is(err, c.expected) {
			t.Errorf("%s: got %v, expected %v", name, err, c.expected)
		}
	}
}

func TestCacheIsBoundedInBytes(t *testing.T) {
	var cache Cache
	const schemaCount = 8
	for i := range schemaCount {
		body := fmt.Appendf(nil, `{"text":{"format":{"schema":{"pattern":"%d%s"}}}}`, i, strings.Repeat(`\\pL{500}`, 3))
		if _, err := cache.ForRequest(endpoint.Responses, body); err != nil {
			t.Fatal(err)
		}
	}
	if count := cache.entries.Len(); count == 0 || count == schemaCount {
		t.Fatalf("the cache has %d entries", count)
	}
}
