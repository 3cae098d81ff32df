package promptcache_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/barge/barge/internal/billingmodel"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/promptcache"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/translate"
)

const marked = `,"cache_control":{"type":"ephemeral"}`

var marker = translate.NewCacheMarker(translate.MarkerCacheControl, false)

func groupRows(endpointPath string, bodies ...string) *promptcache.Grouping {
	upstreamType := config.TypeAzure
	if endpointPath == endpoint.Messages {
		upstreamType = config.TypeAnthropic
	}
	input := promptcache.Input{RowCount: len(bodies), ForEachRow: func(visit func(int, string, []byte)) error {
		for index, body := range bodies {
			visit(index, endpointPath, []byte(body))
		}
		return nil
	}}
	grouping, _ := promptcache.GroupRows(config.NewUpstream("u", upstreamType), input, 2)
	return grouping
}

// markFirstRow returns the first of bodies with the markers of its group.
func markFirstRow(endpointPath string, bodies ...string) string {
	grouping := groupRows(endpointPath, bodies...)
	if grouping == nil || grouping.Groups[0] == nil {
		return bodies[0]
	}
	return string(promptcache.AddMarkers(endpointPath, []byte(bodies[0]), grouping.Groups[0].ListPrefixes(), marker))
}

func TestMarkerEndsTheSharedPrefix(t *testing.T) {
	// In these bodies LONG is the shared text, and OWN differs between the rows.
	const question = `"messages":[{"role":"user","content":"OWN"}]`
	for name, test := range map[string]struct{ endpoint, body, expected string }{
		"a system prompt that comes last": {
			endpoint.Messages, `{` + question + `, "system" : "LONG"}`,
			`{` + question + `, "system" : [{"type":"text","text":"LONG"` + marked + `}]}`,
		},
		"inside a message": {
			endpoint.Chat, `{"messages":[{"role":"user","content":"LONG\nOWN"}]}`,
			`{"messages":[{"role":"user","content":[{"type":"text","text":"LONG\n"` + marked +
				`},{"type":"text","text":"OWN"}]}]}`,
		},
		"the input of a response": {
			endpoint.Responses, `{"input":"LONG\nOWN"}`,
			`{"input":[{"role":"user","content":[{"type":"input_text","text":"LONG\n"` + marked +
				`},{"type":"input_text","text":"OWN"}]}]}`,
		},
		"tools": {
			endpoint.Messages, `{"tools":[{"description":"LONG"},{"name":"b"}],` + question + `}`,
			`{"tools":[{"description":"LONG"},{"name":"b"` + marked + `}],` + question + `}`,
		},
		"an image with a null marker": {
			endpoint.Messages,
			`{"messages":[{"content":[{"type":"image","source":{"url":"u"},"cache_control":null},"OWN"]}]}`,
			`{"messages":[{"content":[{"type":"image","source":{"url":"u"}` + marked + `},"OWN"]}]}`,
		},
		"before a thinking block": {
			endpoint.Messages, `{"system":"LONG","messages":[{"content":[{"type":"thinking"},"OWN"]}]}`,
			`{"system":[{"type":"text","text":"LONG"` + marked + `}],"messages":[{"content":[{"type":"thinking"},"OWN"]}]}`,
		},
		"a marker of its own": {endpoint: endpoint.Messages, body: `{"system":"LONG",` + question + marked + `}`},
		"different models":    {endpoint: endpoint.Messages, body: `{"model":"OWN","system":"LONG",` + question + `}`},
		"different thinking":  {endpoint: endpoint.Messages, body: `{"system":"LONG","thinking":"OWN"}`},
		"a shared suffix":     {endpoint: endpoint.Messages, body: `{"system":"OWN LONG"}`},
		"a short prefix":      {endpoint: endpoint.Messages, body: `{"system":"Be brief. OWN LONG"}`},
		"instructions":        {endpoint: endpoint.Responses, body: `{"instructions":"LONG","input":"OWN"}`},
	} {
		longText := strings.Repeat(strings.Repeat("word ", 20)+`\n`, 20) + strings.Repeat("word ", 20)
		fill := func(body, own string) string { return strings.NewReplacer("LONG", longText, "OWN", own).Replace(body) }
		if test.expected == "" {
			test.expected = test.body
		}
		actual := markFirstRow(test.endpoint, fill(test.body, "a"), fill(test.body, "b"))
		if actual != fill(test.expected, "a") {
			t.Errorf("%s: %s", name, strings.ReplaceAll(actual, longText, "LONG"))
		}
	}
}

func TestNestedGroupsAreContiguous(t *testing.T) {
	var bodies []string
	for index, name := range []string{"sa", "tb", "sb", "uc", "sa", "sc", "sb", "tb"} { // a system prompt and a document
		bodies = append(bodies, fmt.Sprintf(`{"system":%q,"messages":[{"content":%q},{"content":"%d"}]}`,
			strings.Repeat(name[:1], 2000), strings.Repeat(name[1:], 2000), index))
	}
	grouping := groupRows(endpoint.Messages, bodies...)
	if expected := []int32{0, 4, 2, 6, 5, 1, 7, 3}; !slices.Equal(grouping.Order, expected) {
		t.Errorf("order %v, expected %v", grouping.Order, expected)
	}
	for index, expected := range []int{2, 1, 2, 0, 2, 1, 2, 1} {
		if actual := len(grouping.Groups[index].ListPrefixes()); actual != expected {
			t.Errorf("row index %d has %d prefixes, expected %d", index, actual, expected)
		}
	}
}

func TestMarkersNeverChangeTheText(t *testing.T) {
	fragments := rapid.SampledFrom([]string{
		"a", "n", "u", " ", `\n`, `\\`, `\"`, `\t`, "é", "語", "😀", `\u00e9`, `\ud83d\ude00`, `\u0020`, "\u3000",
	})
	generateText := rapid.Custom(func(t *rapid.T) string {
		unit := strings.Join(rapid.SliceOfN(fragments, 1, 5).Draw(t, "unit"), "")
		return strings.Repeat(unit, rapid.IntRange(0, 150).Draw(t, "count"))
	})
	rapid.Check(t, func(t *rapid.T) {
		var bodies []string
		shared := "x" + strings.Repeat("語", 520)
		for range 6 { // each row extends the previous row's prefix
			shared += generateText.Draw(t, "shared")
			body := `{"messages":[{"role":"user","content":"` + shared + generateText.Draw(t, "own") + `"}]}`
			bodies = slices.Insert(bodies, 0, body)
		}
		actual := markFirstRow(endpoint.Messages, bodies...)
		_, err := new(billingmodel.Meter).Bill(billingmodel.Request{Path: endpoint.Messages, Body: actual})
		if err != nil || !utf8.ValidString(actual) || billingmodel.ReadText(actual) != billingmodel.ReadText(bodies[0]) {
			t.Fatalf("error %v, or another text: %s", err, actual)
		}
	})
}

func FuzzMarkedBodyIsValid(f *testing.F) {
	f.Add(`"messages":[{"role":"user","content":[{"type":"text","text":"\ud83d\\n"},{"type":"image"}]}]`)
	f.Add(`"tools":[{},1],"tools":{"a":{}},"messages":[{"content":"a","content":"b"},"c"]`)
	f.Fuzz(func(t *testing.T, members string) {
		body := `{"system":"` + strings.Repeat("a ", 800) + `",` + members + `}`
		if !protocol.IsJSON([]byte(body)) {
			return
		}
		if actual := markFirstRow(endpoint.Messages, body, body); !gjson.Valid(actual) {
			t.Errorf("not JSON: %s", actual)
		}
	})
}

func TestKeyDiffersBetweenWorkspaces(t *testing.T) {
	if red := promptcache.NewKey("red", 1); red == promptcache.NewKey("blue", 1) || red == promptcache.NewKey("red", 2) {
		t.Errorf("the key %s is not unique", red)
	}
}
