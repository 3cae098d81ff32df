package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/barge/barge/shared/translate"
)

// Discovery is how the replicas of an upstream are found.
type Discovery string

// The values of Discovery.
const (
	DiscoveryStatic Discovery = "static" // each base URL is a replica
	DiscoveryDNS    Discovery = "dns"    // each address of each base URL's host name is a replica
)

const (
	maxConcurrencySetting = 1_000_000
	// The defaults of max_concurrency. A node of eight current GPUs reaches its throughput at about 2,048 calls.
	hostedConcurrency     = 1024
	concurrencyPerReplica = 2048
)

// IsHosted reports whether the upstream is a provider's API rather than a model server that the user runs.
func (u *Upstream) IsHosted() bool { return u.Type != TypeOpenAI || u.Server == translate.ServerOpenAI }

// ConcurrencyCeiling returns the maximum number of calls in flight, over all executors, while the upstream has
// replicaCount replicas.
func (u *Upstream) ConcurrencyCeiling(replicaCount int) int {
	switch {
	case u.MaxConcurrency > 0:
		return u.MaxConcurrency
	case u.IsHosted():
		return hostedConcurrency
	}
	return concurrencyPerReplica * max(replicaCount, 1)
}

// validateDiscovery returns an error if Discovery conflicts with another setting.
func (u *Upstream) validateDiscovery() error {
	if u.Discovery != DiscoveryDNS {
		return nil
	}
	if u.Mode == ModeNative {
		return errors.New("discovery: dns cannot be used with mode: native, whose batch API has one address")
	}
	for _, baseURL := range u.BaseURLs {
		if parsed, err := url.Parse(baseURL); err == nil && isIPAddress(parsed.Hostname()) {
			return errors.New("discovery: dns needs a host name in base_url, not an IP address")
		}
	}
	return nil
}

func isIPAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

func parseDiscovery(text string) (Discovery, error) {
	discovery := Discovery(strings.ToLower(text))
	if discovery != DiscoveryStatic && discovery != DiscoveryDNS {
		return "", errors.New("expected static or dns")
	}
	return discovery, nil
}

// parseReservedConcurrency returns nil for "auto".
func parseReservedConcurrency(text string) (slotCount *int, err error) {
	if !strings.EqualFold(text, "auto") {
		slotCount = new(int)
		if *slotCount, err = strconv.Atoi(text); err != nil || *slotCount < 0 || *slotCount > maxConcurrencySetting {
			return nil, fmt.Errorf("expected auto or a whole number from 0 to %d", maxConcurrencySetting)
		}
	}
	return slotCount, nil
}

// FleetFlags holds the flags that replace the setting of the same name in every upstream but the built-in one. An
// empty field replaces nothing.
type FleetFlags struct {
	Discovery           string
	ReservedConcurrency string
	ActiveHours         []string
}

func (l *loader) applyFleetFlags(flags FleetFlags) {
	var activeHours ActiveHours
	for _, text := range flags.ActiveHours {
		activeHours = append(activeHours, parseFlag(l, "--active-hours", text, ParseActiveWindow))
	}
	for _, name := range l.listUpstreamNames() {
		u := l.Upstreams[name]
		if activeHours != nil {
			u.ActiveHours = activeHours
		}
		if text := flags.ReservedConcurrency; text != "" {
			u.ReservedConcurrency = parseFlag(l, "--reserved-concurrency", text, parseReservedConcurrency)
		}
		if flags.Discovery != "" {
			u.Discovery = parseFlag(l, "--discovery", flags.Discovery, parseDiscovery)
		}
		if err := u.validateDiscovery(); err != nil {
			l.fail(fmt.Errorf("--discovery: upstream %s: %w", name, err))
		}
	}
}

func parseFlag[T any](l *loader, name, text string, parse func(string) (T, error)) T {
	parsed, err := parse(text)
	if err != nil {
		l.fail(fmt.Errorf("%s: %w; got %.60q", name, err, text))
	}
	return parsed
}
