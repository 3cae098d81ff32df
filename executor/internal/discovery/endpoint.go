// Package discovery finds the replicas of an upstream, in its settings or in DNS.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/barge/barge/shared/config"
)

// Endpoint identifies one replica. It is comparable.
type Endpoint struct {
	BaseURL string     // as configured, so it may contain credentials
	IP      netip.Addr // the address to dial; invalid unless it was discovered
	// Unresolved is set for the placeholder of an upstream with no replica, and says why it has none. Dialing it
	// fails, so that its rows wait as in any other outage.
	Unresolved string
}

// IsResolved reports whether e is a replica rather than a placeholder.
func (e Endpoint) IsResolved() bool { return e.Unresolved == "" }

// ListStatic returns the endpoints that settings names, without duplicates. That is a placeholder with DNS
// discovery, and the zero Endpoint for an upstream that has no server.
func ListStatic(settings *config.Upstream) (endpoints []Endpoint) {
	if settings.Discovery == config.DiscoveryDNS {
		return []Endpoint{{BaseURL: settings.BaseURLs[0], Unresolved: "the host name has not been looked up yet"}}
	}
	if len(settings.BaseURLs) == 0 {
		return []Endpoint{{}}
	}
	for _, baseURL := range settings.BaseURLs {
		if endpoint := (Endpoint{BaseURL: baseURL}); !slices.Contains(endpoints, endpoint) {
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints
}

// ParseURL returns BaseURL. Package config rejects an invalid one, for which the result is empty.
func (e Endpoint) ParseURL() *url.URL {
	parsed, _ := url.Parse(e.BaseURL)
	return cmp.Or(parsed, &url.URL{})
}

// Address returns BaseURL without its credentials, and with IP in place of the host name if IP is valid.
func (e Endpoint) Address() string {
	address := e.ParseURL()
	address.User = nil
	if e.IP.IsValid() {
		address.Host = net.JoinHostPort(e.IP.String(), cmp.Or(address.Port(), defaultPorts[address.Scheme]))
	}
	return address.String()
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// PinTransport makes transport dial IP, if that is valid. Requests still carry the host name in their Host header and
// as the TLS server name. They use no proxy, which would resolve the name itself. transport.DialContext must be set.
func (e Endpoint) PinTransport(transport *http.Transport) {
	if !e.IP.IsValid() && e.IsResolved() {
		return
	}
	dial := transport.DialContext
	transport.Proxy = nil
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if !e.IsResolved() {
			return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New(e.Unresolved)}
		}
		_, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		return dial(ctx, network, net.JoinHostPort(e.IP.String(), port))
	}
}
