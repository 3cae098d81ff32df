package config

import (
	"strings"
	"testing"
)

func TestProviderKeyIsSentOnlyToItsBaseURL(t *testing.T) {
	const file = "upstreams: {a: {base_url: http://file}}"
	keys := environment{"OPENAI_API_KEY": "oai", "ANTHROPIC_API_KEY": "ant"}
	const twoModels = "models: [{name: claude-x}, {name: gpt}]"
	bothKeys := environment{"OPENAI_API_KEY": "oai", "BARGE_UPSTREAM_KEY": "own"}
	proxied := environment{
		"OPENAI_API_KEY":     "oai",
		"OPENAI_BASE_URL":    "http://proxy/v1/",
		"ANTHROPIC_API_KEY":  "ant",
		"ANTHROPIC_BASE_URL": "http://other",
	}
	for _, c := range []struct {
		name, file, flag string
		env              environment
		model, expected  string
	}{
		{"OpenAI's key alone", "", "", keys, "gpt", openAIBaseURL + " oai"},
		{"Anthropic's key alone", "", "", keys, "claude-x", anthropicBaseURL + " ant"},
		{"OpenAI's address", "", "", proxied, "gpt", "http://proxy/v1 oai"},
		{"Anthropic's address", "", "", proxied, "claude-x", "http://other ant"},
		{"an address with no key", "", "", environment{"OPENAI_BASE_URL": "http://local"}, "claude-x", "http://local "},
		{"Anthropic serves only its models", "", "", environment{"ANTHROPIC_API_KEY": "ant"}, "gpt", "no route"},
		{"another --upstream", "", "http://flag", keys, "claude-x", "http://flag "},
		{"--upstream is the key's address", "", "http://proxy/v1", proxied, "gpt", "http://proxy/v1 oai"},
		{"--upstream is OpenAI but the key is a proxy's", "", openAIBaseURL, proxied, "gpt", openAIBaseURL + " "},
		{"the key of --upstream", "", "http://flag", environment{"BARGE_UPSTREAM_KEY": "own"}, "gpt", "http://flag own"},
		{"a file's upstream", file, "", bothKeys, "gpt", "http://file "},
		{"listed models keep their provider", twoModels, "", keys, "claude-x", anthropicBaseURL + " ant"},
		{"a list admits nothing else", "models: [{name: gpt}]", "http://flag", nil, "other", "no route"},
	} {
		actual := "no route"
		if route, ok := mustLoad(t, c.file, c.flag, c.env).Route(c.model); ok {
			actual = route.Upstream.BaseURLs[0] + " " + route.Upstream.APIKey
		}
		assertEqual(t, c.name, actual, c.expected)
	}
	_, err := load(t, file, "http://flag", nil)
	if err == nil || !strings.Contains(err.Error(), "--upstream cannot be used") {
		t.Errorf("--upstream beside a file's upstreams: %v", err)
	}
}

func TestWildcardDoesNotMatchEcho(t *testing.T) {
	route, _ := mustLoad(t, "", "http://flag", nil).Route(Echo)
	assertEqual(t, "the upstream's type", route.Upstream.Type, TypeEcho)
}

func TestDefaultMaxPriorityDependsOnWorkspaceCount(t *testing.T) {
	priorities := func(c *Config) map[string]int {
		all := map[string]int{}
		for name, w := range c.Workspaces {
			all[name] = w.MaxPriority
		}
		return all
	}
	single := mustLoad(t, "workspaces: {a: }", "", nil)
	assertEqual(t, "with a generated key", priorities(single.WithDefaultKey("k")), map[string]int{"a": 0, "default": 0})
	assertEqual(t, "the original", priorities(single), map[string]int{"a": 100})
	assertEqual(t, "keys before and after",
		[]bool{single.HasKeys(), single.WithDefaultKey("k").HasKeys()}, []bool{false, true})
	assertEqual(t, "no file", priorities(Default().WithDefaultKey("k")), map[string]int{"default": 100})
	given := mustLoad(t, "workspaces: {a: {max_priority: 100}}", "", environment{"BARGE_API_KEY": "k"})
	assertEqual(t, "given", priorities(given), map[string]int{"a": 100, "default": 0})
}

func TestAPIKeyFromEnvironment(t *testing.T) {
	env := environment{"BARGE_API_KEY": "k"}
	c := mustLoad(t, "workspaces: {default: {budget_usd: 5}}", "", env)
	assertEqual(t, "keys", c.Workspaces[DefaultWorkspace].Keys, []Key{{Name: "default", Secret: "k", ManagesKeys: true}})
	assertEqual(t, "budget", *c.Workspaces[DefaultWorkspace].BudgetUSD, 5.0)

	c = mustLoad(t, "workspaces: {a: {keys: [{name: ci, key: k, models: [m]}]}}", "", env)
	assertEqual(t, "workspaces when the file has that key", len(c.Workspaces), 1)

	_, err := load(t, "admin_keys: [{name: default, key: other}]", "", env)
	if err == nil || !strings.Contains(err.Error(), "line 1") {
		t.Errorf("two keys named default: %v", err)
	}
}
