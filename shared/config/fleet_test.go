package config

import (
	"strings"
	"testing"
)

func TestConcurrencyCeiling(t *testing.T) {
	c := mustLoad(t, `
upstreams:
  gpu: {base_url: "http://gpu/v1"}
  limited: {base_url: "http://gpu/v1", max_concurrency: 10}
  openai: {base_url: "https://api.openai.com/v1"}
  claude: {base_url: "https://api.anthropic.com", type: anthropic}
models: [{name: m, upstream: gpu}]`, "", nil)
	for name, expected := range map[string][3]int{
		"gpu":     {2048, 2048, 16384},
		"limited": {10, 10, 10},
		"openai":  {1024, 1024, 1024},
		"claude":  {1024, 1024, 1024},
	} {
		u := c.Upstreams[name]
		actual := [3]int{u.ConcurrencyCeiling(0), u.ConcurrencyCeiling(1), u.ConcurrencyCeiling(8)}
		assertEqual(t, name+" with 0, 1 and 8 replicas", actual, expected)
	}
}

func loadWithFleetFlags(baseURL string, flags FleetFlags) (*Config, error) {
	return Load(Source{Upstream: baseURL, Fleet: flags, Getenv: func(string) (string, bool) { return "", false }})
}

func TestFleetFlagsApplyToConfiguredUpstreams(t *testing.T) {
	windows := []string{"22:00-06:00", "Sat,Sun 00:00-24:00"}
	flags := FleetFlags{Discovery: "dns", ReservedConcurrency: "0", ActiveHours: windows}
	c, err := loadWithFleetFlags("http://gpu/v1", flags)
	if err != nil {
		t.Fatal(err)
	}
	u := c.Upstreams[flagUpstream]
	assertEqual(t, "discovery", u.Discovery, DiscoveryDNS)
	assertEqual(t, "reserved_concurrency", u.ReservedConcurrency, new(0))
	assertEqual(t, "active_hours", u.ActiveHours, mustParseActiveHours(t, windows...))
	assertEqual(t, "the built-in upstream", c.Upstreams[Echo], NewUpstream(Echo, TypeEcho))
}

func TestInvalidFleetFlagIsNamed(t *testing.T) {
	for expected, flags := range map[string]FleetFlags{
		"--discovery: expected static or dns":   {Discovery: "yes"},
		"needs a host name":                     {Discovery: "dns"},
		"--reserved-concurrency: expected auto": {ReservedConcurrency: "many"},
		"--active-hours: expected":              {ActiveHours: []string{""}},
	} {
		_, err := loadWithFleetFlags("http://127.0.0.1/v1", flags)
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%+v: actual error %v, expected %q", flags, err, expected)
		}
	}
}
