package discovery

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// fakeResolver maps "NETWORK NAME" to a list of addresses, "fail" or "hang". Any other name does not exist.
type fakeResolver struct {
	mu          sync.Mutex
	records     map[string]string
	nextRecords map[string]string // if set, replaces records after the next lookup
}

func (r *fakeResolver) LookupNetIP(ctx context.Context, network, name string) (addresses []netip.Addr, err error) {
	r.mu.Lock()
	answer := r.records[network+" "+name]
	if r.nextRecords != nil {
		r.records = r.nextRecords
		r.nextRecords = nil
	}
	r.mu.Unlock()
	switch answer {
	case "":
		return nil, &net.DNSError{IsNotFound: true}
	case "fail":
		return nil, &net.DNSError{IsTemporary: true}
	case "hang":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	for field := range strings.FieldsSeq(answer) {
		addresses = append(addresses, netip.MustParseAddr(field))
	}
	return addresses, nil
}

func formatUpdate(update Update) string {
	var fields []string
	for _, endpoint := range update.Endpoints {
		if endpoint.IsResolved() {
			fields = append(fields, strings.TrimPrefix(endpoint.Address(), "http://"))
		}
	}
	if update.Err != nil {
		fields = append(fields, "error")
	}
	return "[" + strings.Join(fields, " ") + "]"
}

func TestWatchDNSReportsEachChangeOnce(t *testing.T) {
	type records = map[string]string
	steps := []struct {
		name     string
		records  records
		expected string // empty for no update
	}{
		{"no record at first", records{}, "[]"},
		{"failure with no earlier address", records{"ip4 a": "fail"}, "[error]"},
		{"two addresses", records{"ip4 a": "192.0.2.2 192.0.2.1"}, "[192.0.2.1:80 192.0.2.2:80]"},
		{"another order and form", records{"ip4 a": "::ffff:192.0.2.1 192.0.2.2 192.0.2.2"}, ""},
		{"an address under both names", records{"ip4 a": "192.0.2.1 192.0.2.2", "ip4 b": "192.0.2.1"}, ""},
		{"A and AAAA", records{"ip4 a": "192.0.2.1", "ip6 a": "2001:db8::1"}, "[192.0.2.1:80]"},
		{"A fails", records{"ip4 a": "fail", "ip6 a": "2001:db8::1"}, "[192.0.2.1:80 error]"},
		{"one name hangs", records{"ip4 a": "hang", "ip4 b": "192.0.2.3"}, "[192.0.2.1:80 192.0.2.3:80 error]"},
		{"A is gone and AAAA fails", records{"ip6 a": "fail"}, "[error]"},
		{"only AAAA", records{"ip6 a": "2001:db8::1"}, "[[2001:db8::1]:80]"},
		{"A fails beside AAAA", records{"ip4 a": "fail", "ip6 a": "2001:db8::1"}, ""},
		{"AAAA fails", records{"ip6 a": "fail"}, "[[2001:db8::1]:80 error]"},
		{"no record again", records{}, "[]"},
	}
	synctest.Test(t, func(t *testing.T) {
		resolver := &fakeResolver{}
		updates := make(chan Update, 100)
		go WatchDNS(t.Context(), resolver, []string{"http://user:secret@a", "http://b"}, func(u Update) { updates <- u })
		for _, step := range steps {
			resolver.mu.Lock()
			resolver.records = step.records
			resolver.mu.Unlock()
			// The fraction keeps a step from coinciding with a lookup.
			time.Sleep(2*lookupTimeout + 2*lookupInterval + lookupInterval/100)
			actual := ""
			for range len(updates) {
				actual += formatUpdate(<-updates)
			}
			if actual != step.expected {
				t.Errorf("%s: actual %q, expected %q", step.name, actual, step.expected)
			}
		}
	})
}

func TestRecordsThatAppearDuringALookupAreUsedOverIPv4(t *testing.T) {
	resolver := &fakeResolver{nextRecords: map[string]string{"ip4 a": "192.0.2.1", "ip6 a": "2001:db8::1"}}
	update := resolveHosts(t.Context(), resolver, []host{{baseURL: "http://a"}})
	if actual := formatUpdate(update); actual != "[192.0.2.1:80]" {
		t.Errorf("actual %s, expected only the A record", actual)
	}
}
