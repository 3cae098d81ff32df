package protocol_test

import (
	"encoding/json/jsontext"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol"
)

func TestConvertErrorChangesEnvelope(t *testing.T) {
	for _, c := range []struct {
		name      string
		status    int
		body      string
		openAI    string // message, type, param, code
		anthropic string // type, message, request id
	}{
		{"OpenAI", 401, `{"error":{"message":"Bad key.","type":"invalid_request_error","param":"p",` +
			`"code":"invalid_api_key"}}`,
			`["Bad key.","invalid_request_error","p","invalid_api_key"]`,
			`["authentication_error","Bad key. (invalid_api_key)","req"]`},
		{
			"no credit", 429, `{"error":{"message":"Pay.","type":"insufficient_quota"}}`,
			`["Pay.","insufficient_quota",null,null]`, `["billing_error","Pay.","req"]`,
		},
		{
			"Anthropic", 529, `{"type":"error","error":{"type":"overloaded_error","message":"Busy."},"request_id":"own"}`,
			`["Busy.","overloaded_error",null,null]`, `["overloaded_error","Busy.","own"]`,
		},
		{
			"llama.cpp", 400, `{"error":{"code":400,"message":"Long.","type":"exceed_context_size_error"}}`,
			`["Long.","exceed_context_size_error",null,null]`, `["invalid_request_error","Long.","req"]`,
		},
		{
			"older vLLM", 404, `{"object":"error","message":"No model.","type":"NotFoundError","param":null,"code":404}`,
			`["No model.","NotFoundError",null,null]`, `["not_found_error","No model.","req"]`,
		},
		{"Ollama", 503, `{"error":"Full."}`, `["Full.","server_error",null,null]`, `["overloaded_error","Full.","req"]`},
		{"FastAPI", 403, `{"detail":"No."}`, `["No.","invalid_request_error",null,null]`, `["permission_error","No.","req"]`},
		{
			"a list", 429, `[{"error":{"message":"Slow."}}]`, `["Slow.","rate_limit_error",null,null]`,
			`["rate_limit_error","Slow.","req"]`,
		},
		{
			"other JSON", 422, `{"a":1}`, `["{\"a\":1}","invalid_request_error",null,null]`,
			`["invalid_request_error","{\"a\":1}","req"]`,
		},
		{
			"text", 500, "it \"broke\" \xff\n", `["it \"broke\" \ufffd","server_error",null,null]`,
			`["api_error","it \"broke\" \ufffd","req"]`,
		},
		{
			"a page", 504, "<html><TITLE>Gateway\n &amp; proxy</TITLE><body>More</body>",
			`["Gateway & proxy","server_error",null,null]`, `["timeout_error","Gateway & proxy","req"]`,
		},
		{
			"nothing", 413, ``, `["HTTP 413 Request Entity Too Large","invalid_request_error",null,null]`,
			`["request_too_large","HTTP 413 Request Entity Too Large","req"]`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			out := protocol.ConvertError(protocol.OpenAI, c.status, []byte(c.body), "req")
			assertEqualJSON(t, gjson.GetBytes(out, "error.[message,type,param,code]").Raw, c.openAI)
			out = protocol.ConvertError(protocol.Anthropic, c.status, []byte(c.body), "req")
			assertEqualJSON(t, gjson.GetBytes(out, "[error.type,error.message,request_id]").Raw, c.anthropic)
		})
	}
}

func TestConvertErrorPreservesAnthropicCode(t *testing.T) {
	const body = `{"type":"error","error":{"type":"rate_limit_error","message":"Cap.",` +
		`"details":{"error_code":"enforced_spend_limit_reached"}},"request_id":null}`
	assertEqualJSON(t, string(protocol.ConvertError(protocol.Anthropic, 429, []byte(body), "")), body)
	assertEqualJSON(t, string(protocol.ConvertError(protocol.OpenAI, 429, []byte(body), "")),
		`{"error":{"message":"Cap.","type":"rate_limit_error","param":null,"code":"enforced_spend_limit_reached"}}`)
}

func TestParseErrorReplacesInvalidUTF8(t *testing.T) {
	parsed := protocol.ParseError(400, []byte("{\"error\":{\"message\":\"a\xff\",\"code\":\"b\xff\"}}"))
	if parsed.Message != "a\ufffd" || parsed.Code != "b\ufffd" {
		t.Errorf("Message is %q and Code is %q", parsed.Message, parsed.Code)
	}
}

func TestLongErrorBodyIsTruncated(t *testing.T) {
	if out := protocol.ConvertError(protocol.OpenAI, 502, []byte(strings.Repeat("é", 1<<20)), ""); len(out) > 4096 {
		t.Fatalf("got %d bytes", len(out))
	}
}

func TestNewErrorEnvelope(t *testing.T) {
	assertEqualJSON(t, string(protocol.NewErrorEnvelope(protocol.OpenAI, 404, "model_not_found", "No.")),
		`{"error":{"message":"No.","type":"invalid_request_error","param":null,"code":"model_not_found"}}`)
	assertEqualJSON(t, string(protocol.NewErrorEnvelope(protocol.Anthropic, 409, "", "No.")),
		`{"type":"error","error":{"type":"conflict_error","message":"No."},"request_id":null}`)
}

func assertEqualJSON(t *testing.T, actual, expected string) {
	t.Helper()
	actualValue := jsontext.Value(actual)
	expectedValue := jsontext.Value(expected)
	if actualValue.Canonicalize() != nil || expectedValue.Canonicalize() != nil {
		t.Fatalf("invalid JSON: %s or %s", actual, expected)
	}
	if string(actualValue) != string(expectedValue) {
		t.Fatalf("actual   %s\nexpected %s", actual, expected)
	}
}
