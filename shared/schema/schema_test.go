package schema

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/tabular"
)

const ticketSchema = `{"type":"object","additionalProperties":false,"required":["label","confidence"],
	"properties":{"label":{"type":"string","enum":["bug","idea"]},"confidence":{"type":"number"}}}`

func mustCompile(t testing.TB, document string) *Schema {
	t.Helper()
	s, err := Compile([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func buildChatResponse(content, finishReason string) []byte {
	return fmt.Appendf(
		nil,
		`{"choices":[{"message":{"content":%s},"finish_reason":%q}]}`,
		gjson.AppendJSONString(nil, content),
		finishReason,
	)
}

func TestCheck(t *testing.T) {
	const validOutput = `{"label":"bug","confidence":0.5}`
	s := mustCompile(t, strings.Replace(ticketSchema, `"number"`, `"number","maximum":1`, 1))
	for name, c := range map[string]struct {
		endpointPath string
		body         []byte
		expected     error
		expectedText string
	}{
		"valid":     {endpoint.Chat, buildChatResponse(" "+validOutput+"\n", "stop"), nil, ""},
		"truncated": {endpoint.Chat, buildChatResponse(validOutput, "length"), ErrTruncated, "tokens"},
		"truncated response": {endpoint.Responses, []byte(`{"status":"incomplete","output":[],` +
			`"incomplete_details":{"reason":"max_output_tokens"}}`), ErrTruncated, ""},
		"refused": {endpoint.Chat, []byte(`{"choices":[{"message":{"refusal":"No"},` +
			`"finish_reason":"stop"}]}`), ErrModelDeclined, ""},
		"filtered":     {endpoint.Chat, buildChatResponse("", "content_filter"), ErrModelDeclined, ""},
		"model length": {endpoint.Chat, buildChatResponse(validOutput, "model_length"), ErrTruncated, "tokens"},
		"second choice": {
			endpoint.Chat, bytes.Replace(buildChatResponse(validOutput, "stop"), []byte("}]"), []byte(`},`+
				`{"message":{"content":"{}"}}]`), 1),
			ErrMismatch, "choice 2",
		},
		"prose":          {endpoint.Chat, buildChatResponse("Sure! "+validOutput, "stop"), ErrNotJSON, ""},
		"trailing prose": {endpoint.Chat, buildChatResponse(validOutput+" Done.", "stop"), ErrNotJSON, ""},
		"no output":      {endpoint.Chat, []byte(`{}`), ErrNotJSON, "empty"},
		"wrong value": {endpoint.Chat, buildChatResponse(`{"label":"spam","confidence":1}`, "stop"), ErrMismatch,
			"/label"},
		"missing field": {endpoint.Chat, buildChatResponse(`{"label":"bug"}`, "stop"), ErrMismatch, "confidence"},
		"huge field": {
			endpoint.Chat, buildChatResponse(`{"`+strings.Repeat("é", 1e5)+`":1}`, "stop"), ErrMismatch, "",
		},
		"huge exponent": {endpoint.Chat, buildChatResponse(`{"label":"bug","confidence":1e99999999}`, "stop"),
			ErrNotJSON, "out of range"},
		"deep nesting": {endpoint.Chat, buildChatResponse(strings.Repeat("[", 1e5), "stop"), ErrNotJSON, ""},
	} {
		t.Run(name, func(t *testing.T) {
			err := s.Check(t.Context(), c.endpointPath, c.body, nil)
			message := fmt.Sprint(err)
			if !errors.Is(err, c.expected) || !strings.Contains(message, c.expectedText) || len(message) > 400 ||
				strings.Contains(message, "\n") {
				t.Fatalf("got %.500v", err)
			}
		})
	}
}

func TestFieldsPreserveDocumentOrder(t *testing.T) {
	for _, document := range []string{ticketSchema, `{"$ref":"#/$defs/a.b","$defs":{"a.b":` + ticketSchema + `}}`} {
		if actual := tabular.ListNames(
			mustCompile(t, document).ListColumns(),
		); !slices.Equal(
			actual,
			[]string{"label", "confidence"},
		) {
			t.Errorf("got %q", actual)
		}
	}
}

func TestStrict(t *testing.T) {
	for document, expected := range map[string]bool{
		ticketSchema: true,
		strings.Replace(ticketSchema, `"additionalProperties":false,`, "", 1): false,
		strings.Replace(ticketSchema, `,"confidence"]`, "]", 1):               false,
		strings.Replace(ticketSchema, `"number"`, `"number","not":{}`, 1):     false,
		strings.Replace(ticketSchema, `"number"`, `"object"`, 1):              false,
		`{"type":"string"}`: false,
	} {
		if actual := mustCompile(t, document).Strict(); actual != expected {
			t.Errorf("%s: %v", document, actual)
		}
	}
}

func TestCompileRejectsInvalidSchemas(t *testing.T) {
	manyPatterns := []byte(`{"allOf":[{}`)
	for i := range 300 {
		manyPatterns = fmt.Appendf(manyPatterns, `,{"pattern":"%d(ab|c){1000}"}`, i)
	}
	longPaths := `{"properties":{"` + strings.Repeat("n", 50_000) + `":{"allOf":[` + strings.Repeat("{},", 100) + `{}]}}}`
	wrapped := `{"name":"x","schema":` + ticketSchema + `}`
	for document, expectedText := range map[string]string{
		`{"type":`:                   "not valid JSON",
		`{"multipleOf":1E-99999999}`: "out of range",
		`{"type":"text"}`:            "/type",
		wrapped:                      "wrapped",
		`{"type":"json_schema","json_schema":` + wrapped + `}`:       "wrapped",
		string(manyPatterns) + "]}":                                  "patterns expand",
		`{"pattern":"` + strings.Repeat(`\\pL`, 3000) + `"}`:         "patterns expand",
		`{"allOf":[` + strings.Repeat("{},", maxSubschemas) + `{}]}`: "10002 objects",
		longPaths: "paths",
		`{"title":"` + strings.Repeat("x", maxSchemaBytes) + `"}`: "larger",
	} {
		if _, err := Compile([]byte(document)); err == nil || !strings.Contains(err.Error(), expectedText) {
			t.Errorf("%.60s: %v", document, err)
		}
	}
	mustCompile(
		t,
		`{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"children":{"items":{"$ref":"#"}}}}`,
	)
}

func TestReferencesAreNeverLoaded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(ticketSchema), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, keyword := range []string{"$ref", "$schema"} {
		for _, target := range []string{server.URL, "file://" + filepath.ToSlash(file), filepath.ToSlash(file)} {
			if _, err := Compile(fmt.Appendf(nil, `{%q:%q}`, keyword, target)); err == nil {
				t.Errorf("%s %s was accepted", keyword, target)
			}
		}
	}
}

func TestCacheCompilesOnceAndIsBounded(t *testing.T) {
	var cache Cache
	first, err := cache.ForRequest(endpoint.Chat,
		[]byte(`{"response_format":{"json_schema":{"schema":`+ticketSchema+`}}}`))
	again, _ := cache.ForRequest(endpoint.Responses, []byte(`{"text":{"format":{"schema":`+ticketSchema+`}}}`))
	if err != nil || first != again {
		t.Fatalf("%p, %p, %v", first, again, err)
	}
	if _, err := cache.ForRequest(endpoint.Chat, []byte(`{}`)); err == nil {
		t.Fatal("found a schema in a request with none")
	}
	var group sync.WaitGroup
	for i := range 2 * cacheSize {
		group.Go(func() {
			s, err := cache.ForRequest(endpoint.Responses, fmt.Appendf(nil, `{"text":{"format":{"schema":{"const":%d}}}}`, i))
			if err != nil || checkOutput(t, s, fmt.Sprint(i)) != nil {
				t.Errorf("schema %d does not accept its own constant: %v", i, err)
			}
		})
	}
	group.Wait()
	if cache.entries.Len() > cacheSize {
		t.Fatalf("%d entries", cache.entries.Len())
	}
}

func TestCacheRetainsRecentlyUsedSchema(t *testing.T) {
	var cache Cache
	load := func(constant int) *Schema {
		body := fmt.Appendf(nil, `{"text":{"format":{"schema":{"const":%d}}}}`, constant)
		s, err := cache.ForRequest(endpoint.Responses, body)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	first := load(0)
	for i := range 2 * cacheSize {
		load(i + 1)
		if load(0) != first {
			t.Fatalf("the schema in use was compiled again after %d others", i+1)
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(ticketSchema, `{"label":"bug","confidence":1e3}`)
	f.Add(`{"items":{"$ref":"#"},"uniqueItems":true,"multipleOf":0.1,"pattern":"a"}`, `[1,[2.5,"a"]]`)
	f.Fuzz(func(t *testing.T, document, outputText string) {
		s, err := Compile([]byte(document))
		if err != nil {
			return
		}
		s.ListColumns()
		s.Strict()
		err = checkOutput(t, s, outputText)
		if err == nil && !gjson.Valid(outputText) || len(fmt.Sprint(err)) > 400 {
			t.Fatal(err)
		}
	})
}
