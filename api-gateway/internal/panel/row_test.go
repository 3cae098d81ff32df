package panel

import (
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/config"
)

func TestExcerptOmitsALongTemplatePrefix(t *testing.T) {
	instructions := strings.Repeat("Be brief. ", 20)
	for template, expected := range map[string]string{
		"Label: {{text}}":                       "Label: value",
		instructions + "{{text}}":               "… value",
		instructions + "\nTicket: {{text}}":     "… Ticket: value",
		"Rules:\n" + instructions + "{{text}}.": "… value.",
	} {
		prompt := strings.Replace(template, "{{text}}", "value", 1)
		if got := omitPrefix(prompt, findOmittedPrefix(template)); got != expected {
			t.Errorf("%q: got %q, expected %q", template, got, expected)
		}
	}
}

func TestExtractPromptReturnsLastUserMessage(t *testing.T) {
	const turns = `{"messages":[{"role":"system","content":"s"},{"role":"user","content":"a"},` +
		`{"role":"user","content":"b"},{"role":"assistant","content":"{"}]}`
	const parts = `{"messages":[{"role":"user","content":[{"type":"text","text":"See"},` +
		`{"type":"image_url","image_url":{"url":"data:..."}}]}]}`
	for body, expected := range map[string]string{
		turns: "b",
		parts: "See\n[image_url]",
		`{"input":[{"role":"user","content":[{"type":"input_text","text":"a"}]}]}`: "a",
		`{"input":["a","b"]}`: "a\nb",
		`{"input":[1,2]}`:     "[1,2]",
		`{"prompt":"a"}`:      "a",
		`{}`:                  "",
	} {
		if got := extractPrompt([]byte(body)); got != expected {
			t.Errorf("%s: got %q, expected %q", body, got, expected)
		}
	}
}

func TestTruncateTextKeepsValidUTF8(t *testing.T) {
	if got := truncateText("aéb", 2) + truncateText("ab", 2); got != "a…ab" {
		t.Errorf("got %q", got)
	}
}

func TestProfileListsAllowedModels(t *testing.T) {
	cfg := &config.Config{Models: []config.Model{{Name: "big"}, {Name: "small"}, {Name: "gpt-*"}}}
	for _, c := range []struct {
		allowed, expected []string
		more              bool
	}{
		{nil, []string{"big", "small", "echo"}, true},
		{[]string{"small", "gpt-4", "unrouted"}, []string{"small", "gpt-4"}, false},
		{[]string{"gpt-*"}, nil, true},
	} {
		got := buildProfile(cfg, api.Caller{Models: c.allowed})
		if !slices.Equal(got.Models, c.expected) || got.MoreModels != c.more {
			t.Errorf("%v: got %v, %v; expected %v, %v", c.allowed, got.Models, got.MoreModels, c.expected, c.more)
		}
	}
}
