package translate_test

import (
	"strings"
	"testing"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

var markerReplacer = strings.NewReplacer(
	"CONTROL_1H", `"cache_control":{"type":"ephemeral","ttl":"1h"}`,
	"CONTROL", `"cache_control":{"type":"ephemeral"}`,
	"BREAKPOINT", `"prompt_cache_breakpoint":{"mode":"explicit"}`,
)

func TestCacheMarkersAreCarried(t *testing.T) {
	toAnthropic := translate.Target{Dialect: protocol.Anthropic, CacheMarker: translate.MarkerCacheControl}
	toOpenAI := translate.Target{Dialect: protocol.OpenAI, CacheMarker: translate.MarkerBreakpoint}
	for name, test := range map[string]struct {
		target        translate.Target
		row, expected string
	}{
		"system texts, a tool and the request": {
			toAnthropic,
			`CONTROL,"tools":[{"type":"function","function":{"name":"f","parameters":{"type":"object"}},CONTROL_1H}],
			"messages":[{"role":"system","content":[{"type":"text","text":"A",BREAKPOINT},{"type":"text","text":"B"}]},
			{"role":"user","content":"C"}]`,
			`CONTROL,"tools":[{"name":"f","input_schema":{"type":"object"},CONTROL_1H}],
			"system":[{"type":"text","text":"A",CONTROL},{"type":"text","text":"\n\nB"}],
			"messages":[{"role":"user","content":"C"}]`,
		},
		"the last four": {
			toAnthropic,
			`"messages":[{"role":"user","content":[{"type":"text","text":"A",BREAKPOINT},{"type":"text","text":"B",CONTROL},
			{"type":"image_url","image_url":{"url":"http://a"},BREAKPOINT},{"type":"text","text":"C",BREAKPOINT},
			{"type":"file","file":{"file_data":"JVBERi"},BREAKPOINT}]}]`,
			`"messages":[{"role":"user","content":[{"type":"text","text":"A"},{"type":"text","text":"B",CONTROL},
			{"type":"image","source":{"type":"url","url":"http://a"},CONTROL},{"type":"text","text":"C",CONTROL},
			{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"JVBERi"},CONTROL}]}]`,
		},
		"every role": {
			toOpenAI,
			`CONTROL,"system":[{"type":"text","text":"A",CONTROL_1H}],"messages":[
			{"role":"user","content":[{"type":"text","text":"B",CONTROL}]},
			{"role":"assistant","content":[{"type":"text","text":"C",CONTROL}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"D",CONTROL},
			{"type":"document","source":{"type":"content","content":[{"type":"text","text":"E",CONTROL}]},CONTROL},
			{"type":"image","source":{"type":"url","url":"http://a"},CONTROL}]}]`,
			`"messages":[{"role":"system","content":[{"type":"text","text":"A",BREAKPOINT}]},
			{"role":"user","content":[{"type":"text","text":"B",BREAKPOINT}]},
			{"role":"assistant","content":[{"type":"text","text":"C",BREAKPOINT}]},
			{"role":"tool","tool_call_id":"1","content":[{"type":"text","text":"D",BREAKPOINT}]},
			{"role":"user","content":[{"type":"text","text":"E",BREAKPOINT},
			{"type":"image_url","image_url":{"url":"http://a"},BREAKPOINT}]}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			buildBody := func(members string) string {
				return `{"model":"m","max_tokens":9,` + markerReplacer.Replace(members) + `}`
			}
			rowEndpoint := endpointOf(otherDialect(test.target.Dialect))
			_, actual, err := translate.Request(rowEndpoint, []byte(buildBody(test.row)), test.target)
			if err != nil || !protocol.IsJSON(actual) || strings.Contains(string(actual), `"explicit"},"prompt_cache`) {
				t.Fatalf("error %v, or a marker twice: %s", err, actual)
			}
			assertEqualJSON(t, string(actual), buildBody(test.expected))
		})
	}
}

func TestCacheMarkerDependsOnServerAndModel(t *testing.T) {
	for _, test := range []struct{ server, model, expected string }{
		{translate.ServerOpenAI, "gpt-5.6-sol", translate.MarkerBreakpoint},
		{translate.ServerOpenAI, "gpt-6", translate.MarkerBreakpoint},
		{translate.ServerOpenAI, "my-deployment", translate.MarkerBreakpoint},
		{translate.ServerOpenAI, "gpt-5.5", ""},
		{translate.ServerOpenAI, "ft:gpt-4o:team", ""},
		{translate.ServerOpenAI, "o3", ""},
		{translate.ServerVLLM, "gpt-6", ""},
		{"", "openai/gpt-5.10", translate.MarkerBreakpoint},
		{"", "anthropic/claude-opus", translate.MarkerCacheControl},
		{"", "qwen", ""},
	} {
		target := translate.Target{Dialect: protocol.OpenAI, Server: test.server}
		if actual := target.SelectCacheMarker(test.model); actual != test.expected {
			t.Errorf("%+v: %q", test, actual)
		}
	}
}
