package config

import "testing"

func TestRouteHashCoversWhatChangesTheRequest(t *testing.T) {
	computeHash := func(upstreamModel string, upstream Upstream) string {
		return Route{UpstreamModel: upstreamModel, Upstream: &upstream}.Hash("small")
	}
	if hash := computeHash("small", Upstream{Name: "gpu", APIKey: "key", ExtraBody: []byte(`{}`)}); hash != "" {
		t.Errorf("hash of a route that changes nothing = %q, expected none", hash)
	}
	// printf org/small | sha256sum
	const expected = "4b2aea16a5637579"
	if hash := computeHash("org/small", Upstream{}); hash != expected {
		t.Errorf("hash = %q, expected %q: result files hold it", hash, expected)
	}
	ordered := computeHash("small", Upstream{ExtraBody: []byte(`{"a":1,"seed":9007199254740993}`)})
	reordered := computeHash("small", Upstream{ExtraBody: []byte(`{"seed":9007199254740993,"a":1}`)})
	if reordered != ordered {
		t.Errorf("the order of extra_body changed the hash from %q to %q", ordered, reordered)
	}
	seen := map[string]bool{"": true}
	for i, hash := range []string{
		ordered,
		computeHash("org/small", Upstream{}),
		computeHash("small", Upstream{ExtraBody: []byte(`{"a":1,"seed":9007199254740992}`)}),
		computeHash("small", Upstream{DefaultMaxTokens: 100}),
		computeHash("small", Upstream{Sampling: "drop"}),
	} {
		if seen[hash] {
			t.Errorf("route %d repeats the hash %q", i, hash)
		}
		seen[hash] = true
	}
}
