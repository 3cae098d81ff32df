package config

import (
	"net/http"
	"strings"
	"testing"
)

func TestUpstreamFlagsSetHeadersAndStream(t *testing.T) {
	c, err := Load(Source{
		Upstream: "http://a/v1", UpstreamHeaders: []string{"x-team: a, b", "X-Time:1:2"}, UpstreamStream: "never",
		Getenv: func(string) (string, bool) { return "", false },
	})
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, "headers", c.Upstreams[flagUpstream].Headers, http.Header{"X-Team": {"a, b"}, "X-Time": {"1:2"}})
	assertEqual(t, "stream", c.Upstreams[flagUpstream].Stream, StreamNever)
}

func TestInvalidUpstreamFlagsOmitSecrets(t *testing.T) {
	for expected, source := range map[string]Source{
		"need --upstream":           {UpstreamHeaders: []string{"X-Key: s3cret"}},
		"expected a header such as": {Upstream: "http://a", UpstreamHeaders: []string{"s3cret"}},
		"Connection cannot be set":  {Upstream: "http://a", UpstreamHeaders: []string{"connection: s3cret"}},
		"one of auto, always":       {Upstream: "http://a", UpstreamStream: "true"},
	} {
		source.Getenv = func(string) (string, bool) { return "", false }
		_, err := Load(source)
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("actual: %v\nexpected: %s", err, expected)
		}
	}
}
