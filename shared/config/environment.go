package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

const (
	openAIBaseURL    = "https://api.openai.com/v1"
	anthropicBaseURL = "https://api.anthropic.com"

	// The names of the upstreams that no file declares.
	flagUpstream      = "default"
	openAIUpstream    = "openai"
	anthropicUpstream = "anthropic"
)

// readVariable returns the value of LookupSecret as converted by parse. An empty value counts as unset.
func (l *loader) readVariable(name string, parse func(string) (string, error)) string {
	text, err := lookupSecret(l.getenv, name)
	l.fail(err)
	if text == "" {
		return ""
	}
	text, err = parse(text)
	if err != nil {
		l.fail(fmt.Errorf("%s: %w", name, err))
	}
	return text
}

// addImplicitUpstreams adds those of --upstream or the environment, if the file
// has none. It returns the routes that apply when the file lists no models.
func (l *loader) addImplicitUpstreams(flagURL string) []Model {
	declared := l.listUpstreamNames()
	switch {
	case len(declared) > 0 && flagURL != "":
		l.upstreamsValue.failf("--upstream cannot be used with a file that has upstreams; leave one of them out")
		return nil
	case len(declared) > 1:
		return nil
	case len(declared) == 1:
		return []Model{{Name: "*", Upstream: declared[0]}}
	case flagURL != "":
		return []Model{l.addFlagUpstream(flagURL)}
	}
	var routes []Model
	if key := l.readVariable("ANTHROPIC_API_KEY", parseSecret); key != "" {
		address := cmp.Or(l.readVariable("ANTHROPIC_BASE_URL", ParseBaseURL), anthropicBaseURL)
		upstream := NewUpstream(anthropicUpstream, TypeAnthropic, address)
		routes = append(routes, l.addRoutedUpstream("claude-*", upstream, key))
	}
	key := l.readVariable("OPENAI_API_KEY", parseSecret)
	address := l.readVariable("OPENAI_BASE_URL", ParseBaseURL)
	if key != "" || address != "" {
		upstream := NewUpstream(openAIUpstream, TypeOpenAI, cmp.Or(address, openAIBaseURL))
		routes = append(routes, l.addRoutedUpstream("*", upstream, key))
	}
	return routes
}

func (l *loader) addFlagUpstream(flagURL string) Model {
	address, err := ParseBaseURL(flagURL)
	if err != nil {
		l.fail(fmt.Errorf("--upstream: %w", err))
	}
	key := l.readVariable("BARGE_UPSTREAM_KEY", parseSecret)
	// OPENAI_API_KEY is sent only to OPENAI_BASE_URL or its default.
	given, err := lookupSecret(l.getenv, "OPENAI_BASE_URL")
	l.fail(err)
	keyAddress, err := ParseBaseURL(cmp.Or(given, openAIBaseURL))
	if key == "" && err == nil && keyAddress == address {
		key = l.readVariable("OPENAI_API_KEY", parseSecret)
	}
	return l.addRoutedUpstream("*", NewUpstream(flagUpstream, TypeOpenAI, address), key)
}

// applyUpstreamFlags applies --upstream-header and --upstream-stream to the upstream of --upstream.
func (l *loader) applyUpstreamFlags(source Source) {
	if l.err != nil || len(source.UpstreamHeaders) == 0 && source.UpstreamStream == "" {
		return
	}
	if source.Upstream == "" {
		l.fail(errors.New("--upstream-header and --upstream-stream need --upstream; in a file, set headers and stream"))
		return
	}
	u := l.Upstreams[flagUpstream]
	u.Stream = cmp.Or(StreamMode(source.UpstreamStream), u.Stream)
	if !slices.Contains(streamModes, string(u.Stream)) {
		l.fail(fmt.Errorf("--upstream-stream: expected one of %s, got %.60q", strings.Join(streamModes, ", "), u.Stream))
	}
	u.Headers = http.Header{}
	for _, field := range source.UpstreamHeaders {
		name, text, hasColon := strings.Cut(field, ":")
		if !hasColon { // name may be a secret
			l.fail(errors.New("--upstream-header: expected a header such as 'X-Team: research'"))
		}
		if err := addHeader(u.Headers, name, text); err != nil {
			l.fail(fmt.Errorf("--upstream-header: %w", err))
		}
	}
}

func (l *loader) addRoutedUpstream(pattern string, u *Upstream, key string) Model {
	u.APIKey = key
	l.addUpstream(u)
	return Model{Name: pattern, Upstream: u.Name}
}

// listUpstreamNames lists all but the built-in upstream.
func (l *loader) listUpstreamNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.Upstreams)), func(name string) bool { return name == Echo })
}

func (l *loader) addKeyFromEnvironment() {
	secret := l.readVariable("BARGE_API_KEY", parseSecret)
	// Clients read the same variable, so it may hold one of the file's keys.
	if _, known := l.keySecrets[secret]; known || secret == "" {
		return
	}
	if location, isDuplicate := l.keyNames[DefaultKeyName]; isDuplicate {
		location.failf("BARGE_API_KEY also sets a key named %s; rename this one or unset the variable", DefaultKeyName)
	}
	l.Config = l.WithDefaultKey(secret)
}
