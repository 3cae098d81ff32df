package discovery

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/barge/barge/shared/syncutil"
)

const (
	// lookupInterval is independent of the records' TTL, which the resolver does not report and its cache applies.
	lookupInterval = time.Second
	lookupTimeout  = 10 * time.Second
)

// Resolver looks up host names. *net.Resolver implements it.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// NewSystemResolver returns the operating system's resolver. With StrictErrors, a query that fails for one search
// domain is not mistaken for a name that exists in none.
func NewSystemResolver() Resolver { return &net.Resolver{StrictErrors: true} }

// Update is the result of looking up all host names of an upstream.
type Update struct {
	Endpoints []Endpoint // with distinct addresses, in a stable order; a placeholder if there is none
	// Err is set if a lookup failed. Endpoints then has the addresses of that name's last successful lookup.
	Err error
}

// WatchDNS looks up the host names of baseURLs every lookupInterval until ctx is done. It calls handle with the first
// result, and whenever the endpoints change or the lookups begin or cease to fail.
func WatchDNS(ctx context.Context, resolver Resolver, baseURLs []string, handle func(Update)) {
	hosts := make([]host, len(baseURLs))
	for i, baseURL := range baseURLs {
		hosts[i].baseURL = baseURL
	}
	var last *Update
	for {
		update := resolveHosts(ctx, resolver, hosts)
		if ctx.Err() != nil {
			return
		}
		if last == nil || !slices.Equal(update.Endpoints, last.Endpoints) || (update.Err == nil) != (last.Err == nil) {
			last = &update
			handle(update)
		}
		if syncutil.Sleep(ctx, lookupInterval) != nil {
			return
		}
	}
}

// host is the state of one base URL's host name.
type host struct {
	baseURL    string
	ipv4, ipv6 []netip.Addr // of the last successful lookups, sorted; at most one is not empty
	err        error        // of the last lookup
}

func resolveHosts(ctx context.Context, resolver Resolver, hosts []host) (update Update) {
	var lookups sync.WaitGroup
	for i := range hosts {
		lookups.Go(func() { hosts[i].resolve(ctx, resolver) })
	}
	lookups.Wait()
	isListed := map[string]bool{}
	for _, h := range hosts {
		update.Err = errors.Join(update.Err, h.err)
		for _, ip := range slices.Concat(h.ipv4, h.ipv6) {
			endpoint := Endpoint{BaseURL: h.baseURL, IP: ip}
			if address := endpoint.Address(); !isListed[address] {
				isListed[address] = true
				update.Endpoints = append(update.Endpoints, endpoint)
			}
		}
	}
	if len(update.Endpoints) == 0 {
		cause := "the host name has no address in DNS"
		if update.Err != nil {
			cause = "the DNS lookup of the host name failed"
		}
		update.Endpoints = []Endpoint{{BaseURL: hosts[0].baseURL, Unresolved: cause}}
	}
	return update
}

// resolve uses the AAAA records only of a name that has no A record. Nothing says which two records belong to one
// server, so using both would count it twice, and model servers listen on IPv4 by default.
func (h *host) resolve(ctx context.Context, resolver Resolver) {
	name := Endpoint{BaseURL: h.baseURL}.ParseURL().Hostname()
	h.ipv4, h.err = lookUpAddresses(ctx, resolver, "ip4", name, h.ipv4)
	if len(h.ipv4) > 0 {
		h.ipv6 = nil
		return
	}
	ipv4Err := h.err
	hadIPv6 := len(h.ipv6) > 0
	h.ipv6, h.err = lookUpAddresses(ctx, resolver, "ip6", name, h.ipv6)
	if len(h.ipv6) == 0 {
		h.err = cmp.Or(ipv4Err, h.err)
	} else if !hadIPv6 { // both kinds of record may have appeared between the two lookups
		h.resolve(ctx, resolver)
	}
}

// lookUpAddresses returns previous with an error. A name that has no address of network is not an error.
func lookUpAddresses(
	ctx context.Context,
	resolver Resolver,
	network, name string,
	previous []netip.Addr,
) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, err := resolver.LookupNetIP(ctx, network, name)
	dnsErr, isDNSError := errors.AsType[*net.DNSError](err)
	_, hasOnlyOtherNetwork := errors.AsType[*net.AddrError](err) // in the hosts file
	switch {
	case isDNSError && dnsErr.IsNotFound, hasOnlyOtherNetwork:
		return nil, nil
	case err != nil:
		return previous, err
	}
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return addresses, nil
}
