package translate_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

const (
	chat     = "/v1/chat/completions"
	messages = "/v1/messages"
)

var now = time.Unix(1_800_000_000, 0)

func endpointOf(d protocol.Dialect) string {
	if d == protocol.Anthropic {
		return messages
	}
	return chat
}

func otherDialect(d protocol.Dialect) protocol.Dialect {
	if d == protocol.Anthropic {
		return protocol.OpenAI
	}
	return protocol.Anthropic
}

type testingT interface {
	Helper()
	Fatalf(format string, args ...any)
}

func decodeJSON(t testingT, text string) (v any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return v
}

func assertEqualJSON(t testingT, actual, expected string) {
	t.Helper()
	if !reflect.DeepEqual(decodeJSON(t, actual), decodeJSON(t, expected)) {
		t.Fatalf("actual   %s\nexpected %s", actual, expected)
	}
}

func assertFieldError(t *testing.T, err error, field string) {
	t.Helper()
	if actual, ok := errors.AsType[*translate.FieldError](err); !ok || actual.Field != field {
		t.Fatalf("error is %v, expected one that names %s", err, field)
	}
}

// buildRow returns minimalRow with members added. A null value removes a member.
func buildRow(t testingT, members string) string {
	t.Helper()
	var merged map[string]json.RawMessage
	for _, text := range []string{minimalRow, "{" + members + "}"} {
		if err := json.Unmarshal([]byte(text), &merged); err != nil {
			t.Fatalf("%v: %s", err, text)
		}
	}
	for name, v := range merged {
		if string(v) == "null" && gjson.Get(minimalRow, name).Raw != "" {
			delete(merged, name)
		}
	}
	text, _ := json.Marshal(merged)
	return string(text)
}

// minimalRow is valid in both dialects.
const minimalRow = `{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"hi"}]}`

// requestCase specifies a row and its expected translation as members for buildRow.
type requestCase struct {
	name                         string
	target                       translate.Target
	row, expected, rejectedField string
}

func runRequestCases(t *testing.T, dialect protocol.Dialect, cases []requestCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			c.target.Dialect = dialect
			endpoint, out, err := translate.Request(endpointOf(otherDialect(dialect)), []byte(buildRow(t, c.row)), c.target)
			if c.rejectedField != "" {
				assertFieldError(t, err, c.rejectedField)
				return
			}
			if err != nil || endpoint != endpointOf(dialect) {
				t.Fatalf("got %s, %v", endpoint, err)
			}
			assertEqualJSON(t, string(out), buildRow(t, c.expected))
		})
	}
}

func buildUserMessages(content string) string {
	return `"messages":[{"role":"user","content":[` + content + `]}]`
}

func TestSameDialectIsUnchanged(t *testing.T) {
	body := ` {"anything" : 1.0} `
	for _, endpoint := range []string{chat, messages, "/v1/embeddings"} {
		dialect := protocol.DialectOf(endpoint)
		target, out, err := translate.Request(endpoint, []byte(body), translate.Target{Dialect: dialect, Sampling: "drop"})
		if target != endpoint || string(out) != body || err != nil {
			t.Errorf("request to %s became %s %s, %v", endpoint, target, out, err)
		}
		if out, err = translate.Response(endpoint, dialect, []byte(body), now); string(out) != body || err != nil {
			t.Errorf("response from %s became %s, %v", endpoint, out, err)
		}
	}
}

func TestOnlyChatTranslatesToAnthropic(t *testing.T) {
	_, _, err := translate.Request("/v1/embeddings", []byte(minimalRow), translate.Target{Dialect: protocol.Anthropic})
	assertFieldError(t, err, "url")
}

func TestTextEscapesArePreserved(t *testing.T) {
	const text = `"<b>\u00e9 é \ud83d\ude00 \ud83d \/ \"\\"`
	for _, target := range []protocol.Dialect{protocol.OpenAI, protocol.Anthropic} {
		_, out, err := translate.Request(
			endpointOf(otherDialect(target)),
			[]byte(strings.Replace(minimalRow, `"hi"`, text, 1)),
			translate.Target{Dialect: target},
		)
		if err != nil || !strings.Contains(string(out), text) {
			t.Errorf("to %s: %s, %v", target, out, err)
		}
	}
}

func TestMalformedRowNamesTheField(t *testing.T) {
	for _, c := range []struct{ row, field string }{
		{``, "body"},
		{`[]`, "body"},
		{`{"model":"m"`, "body"},
		{minimalRow + `x`, "body"},
		{`{"a":` + strings.Repeat("[", 8<<20), "body"},
		{`{"model":"m",` + minimalRow[1:], "model"},
		{buildRow(t, `"model":null`), "model"},
		{buildRow(t, `"model":7`), "model"},
		{buildRow(t, `"max_tokens":0`), "max_tokens"},
		{buildRow(t, `"max_tokens":1.5`), "max_tokens"},
		{buildRow(t, `"temperature":"0"`), "temperature"},
		{buildRow(t, `"temprature":0`), "temprature"},
		{buildRow(t, `"stream":true`), "stream"},
		{buildRow(t, `"messages":[]`), "messages"},
		{buildRow(t, `"messages":["hi"]`), "messages.0"},
		{buildRow(t, `"messages":[null]`), "messages.0"},
		{buildRow(t, `"messages":[{"content":"hi"}]`), "messages.0.role"},
		{buildRow(t, `"messages":[{"role":"bot","content":"hi"}]`), "messages.0.role"},
		{buildRow(t, `"messages":[{"role":"user"}]`), "messages.0.content"},
		{buildRow(t, buildUserMessages(``)), "messages.0.content"},
		{buildRow(t, buildUserMessages(`{"type":"text","text":"a"},{"type":"text"}`)), "messages.0.content.1.text"},
		{
			"\n {\n \"model\" : \"m\", \"max_tokens\" : 1," +
				"\n \"messages\" : [ {\"role\":\"user\",\"content\":\"a\"} ," +
				"\n {\"role\" : \"user\", \"content\" : 7} ] }\n",
			"messages.1.content",
		},
	} {
		for _, target := range []protocol.Dialect{protocol.OpenAI, protocol.Anthropic} {
			t.Run(c.field+" to "+string(target), func(t *testing.T) {
				_, _, err := translate.Request(endpointOf(otherDialect(target)), []byte(c.row), translate.Target{Dialect: target})
				assertFieldError(t, err, c.field)
			})
		}
	}
}
