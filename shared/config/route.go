package config

import (
	"cmp"
	"slices"
	"strings"
)

// Route specifies how to run a row that requests Model.
type Route struct {
	Model         string
	Upstream      *Upstream
	UpstreamModel string // the name to send
	Fallback      string
	Price         *Price
}

// Route finds the first entry that serves model. Only an entry with exactly
// the name "echo" overrides the built-in model.
func (c *Config) Route(model string) (Route, bool) {
	for _, entry := range c.Models {
		if entry.Name == model || model != Echo && matchesPattern(entry.Name, model) {
			return Route{
				Model:         model,
				Upstream:      c.Upstreams[entry.Upstream],
				UpstreamModel: cmp.Or(entry.UpstreamModel, model),
				Fallback:      entry.Fallback,
				Price:         entry.Price,
			}, true
		}
	}
	if model == Echo {
		return Route{Model: Echo, Upstream: c.Upstreams[Echo], UpstreamModel: Echo, Price: &Price{}}, true
	}
	return Route{}, false
}

// QueueFor names the upstream in whose queue a row for model waits. Anthropic's
// API takes rows that name no model; the built-in upstream records their error.
func (c *Config) QueueFor(model string) (string, bool) {
	if model == "" {
		return Echo, true
	}
	route, ok := c.Route(model)
	if !ok {
		return "", false
	}
	return route.Upstream.Name, true
}

// Allows reports whether a key's patterns match model. An empty list matches every model.
func Allows(patterns []string, model string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(p string) bool { return matchesPattern(p, model) })
}

// matchesPattern treats only * as special. It is not path.Match, since model names contain slashes and brackets.
func matchesPattern(pattern, name string) bool {
	prefix, pattern, hasWildcard := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, prefix)
	if !ok || !hasWildcard {
		return ok && name == ""
	}
	for {
		var part string
		part, pattern, hasWildcard = strings.Cut(pattern, "*")
		if !hasWildcard {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
	}
}
