package events

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/config"
)

const (
	maxURLBytes   = 2048
	lookupTimeout = 2 * time.Second
)

// ErrForbiddenAddress means that a batch's webhook may not connect to an address.
var ErrForbiddenAddress = errors.New("the address is not public, and webhooks.allow_networks does not include it")

// nonPublicPrefixes follows IANA's registries of special-purpose addresses.
var nonPublicPrefixes = mustParsePrefixes(
	"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
	"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15",
	"198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",
	"168.63.129.16/32",             // Azure's host agent, an internal service at a public address
	"::/3", "4000::/2", "8000::/1", // all but global unicast
	"2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20", // Teredo, 6to4 and examples
)

var nat64Prefix = netip.MustParsePrefix("64:ff9b::/96")

func mustParsePrefixes(cidrs ...string) (prefixes []netip.Prefix) {
	for _, cidr := range cidrs {
		prefixes = append(prefixes, netip.MustParsePrefix(cidr))
	}
	return prefixes
}

// CheckAddress returns ErrForbiddenAddress if addr is neither public nor in allowed.
func CheckAddress(addr netip.Addr, allowed []netip.Prefix) error {
	addr = addr.WithZone("").Unmap() // no prefix contains an address with a zone
	// On an IPv6-only network, every IPv4 receiver has a NAT64 address.
	if nat64Prefix.Contains(addr) {
		translated := addr.As16()
		addr = netip.AddrFrom4([4]byte(translated[12:]))
	}
	containsAddr := func(network netip.Prefix) bool { return network.Contains(addr) }
	if !addr.IsValid() ||
		slices.ContainsFunc(nonPublicPrefixes, containsAddr) && !slices.ContainsFunc(allowed, containsAddr) {
		return ErrForbiddenAddress
	}
	return nil
}

// CheckURL returns an *api.Error if no delivery to rawURL could succeed. It accepts an empty
// rawURL and a name that does not resolve now, because each delivery checks the address that
// it dials.
func CheckURL(ctx context.Context, cfg *config.Config, rawURL string) error {
	if rawURL == "" {
		return nil
	}
	if err := checkURL(ctx, rawURL, cfg.Webhooks.AllowNetworks, net.DefaultResolver.LookupNetIP); err != nil {
		return api.BadParam("webhook_url", "webhook_url cannot be used: %v.", err)
	}
	return nil
}

type lookupFunc func(ctx context.Context, network, host string) ([]netip.Addr, error)

// numericHostPattern matches hosts such as 2130706433, 0x7f.1 and 0177.0.0.1, which
// some resolvers read as addresses.
var numericHostPattern = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)

func checkURL(ctx context.Context, rawURL string, allowed []netip.Prefix, lookup lookupFunc) error {
	host, err := parseHost(rawURL)
	if err != nil {
		return err
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return CheckAddress(addr, allowed)
	}
	var addrs []netip.Addr
	switch name := strings.TrimSuffix(strings.ToLower(host), "."); {
	case numericHostPattern.MatchString(name):
		return errors.New("its host is neither a name nor an address in the usual notation")
	case name == "localhost" || strings.HasSuffix(name, ".localhost"):
		addrs = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	default:
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		addrs, _ = lookup(ctx, "ip", host)
	}
	isAllowed := func(addr netip.Addr) bool { return CheckAddress(addr, allowed) == nil }
	if len(addrs) > 0 && !slices.ContainsFunc(addrs, isAllowed) {
		return ErrForbiddenAddress
	}
	return nil
}

// parseHost returns the host of rawURL. Its errors never quote rawURL, which may contain a
// token.
func parseHost(rawURL string) (string, error) {
	if len(rawURL) > maxURLBytes {
		return "", errors.New("it is longer than " + strconv.Itoa(maxURLBytes) + " bytes")
	}
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" ||
		strings.Contains(rawURL, " ") {
		return "", errors.New("it must be a whole http or https URL without spaces, such as https://example.com/hook")
	}
	if port, err := strconv.ParseUint(parsed.Port(), 10, 16); parsed.Port() != "" && (err != nil || port == 0) {
		return "", errors.New("its port must be from 1 to 65535")
	}
	return parsed.Hostname(), nil
}
