package events

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/config"
)

// lookupFakeHost replaces DNS, so that these tests use no network.
func lookupFakeHost(_ context.Context, _, host string) (addrs []netip.Addr, err error) {
	for _, address := range map[string][]string{
		"public.test": {"93.184.216.34"}, "inner.test": {"10.0.0.7", "fd00::7"}, "mixed.test": {"10.0.0.7", "93.184.216.34"},
	}[host] {
		addrs = append(addrs, netip.MustParseAddr(address))
	}
	if addrs == nil {
		err = errors.New("no such host")
	}
	return addrs, err
}

func TestCheckURL(t *testing.T) {
	for expected, hosts := range map[string]string{
		"": `public.test user:pw@public.test:8443 mixed.test unknown.test 1e100.test 93.184.216.34
			100.63.255.255 172.32.0.1
			[2606:4700::1] [::ffff:93.184.216.34] [64:ff9b::5db8:d822] 192.168.5.9 [::ffff:192.168.5.9] [fd00:5::1]`,
		"not public": `inner.test localhost LocalHost. a.localhost 127.0.0.1 127.255.0.9 0.0.0.0 0.1.2.3
			10.1.2.3 172.31.0.1 192.168.6.1
			169.254.1.1 100.64.0.1 100.127.255.255 192.0.0.8 198.19.0.1 224.0.0.1 255.255.255.255 public.test@10.0.0.1
			[::] [::1] [::ffff:127.0.0.1] [::ffff:a00:1] [::10.0.0.1] [::ffff:0:10.0.0.1]
			[64:ff9b::7f00:1] [64:ff9b::a9fe:101] [64:ff9b:1::1]
			[2002:7f00:1::] [2002:a00:1::1] [2001:0:1::1] [fe80::1]
			[fe80::1%25eth0] [::1%25lo] [fec0::1] [fd00:6::1] [ff02::1] [2001:db8::1]`,
		"usual notation": `2130706433 0x7f000001 0X7F.1 0177.0.0.1 127.1 127.0.0.01 127.0.0.1. 0 0x`,
		"port":           `public.test:0 public.test:65536`,
	} {
		for host := range strings.FieldsSeq(hosts) {
			err := checkURL(
				t.Context(),
				"https://"+host+"/hook",
				mustParsePrefixes("192.168.5.0/24", "fd00:5::/32"),
				lookupFakeHost,
			)
			if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
				t.Errorf("%s: got %v, expected %q", host, err, expected)
			}
		}
	}
}

func TestMalformedURLIsRejectedWithoutBeingQuoted(t *testing.T) {
	for _, rawURL := range []string{
		"token", "ftp://10.0.0.1/token", "http:///token", "http://:80/token", "//10.0.0.1/token",
		"http://10.0.0.1/token\r\nA: b",
		"http://10.0.0.1/?token= x", "http://[::1/token", "http://10.0.0.1/" + strings.Repeat("token", 500),
	} {
		cfg := &config.Config{Webhooks: config.Webhooks{AllowNetworks: mustParsePrefixes("10.0.0.0/8")}}
		apiErr, ok := errors.AsType[*api.Error](CheckURL(t.Context(), cfg, rawURL))
		if !ok || apiErr.Status != 400 || apiErr.Param != "webhook_url" || strings.Contains(apiErr.Message, "token") {
			t.Errorf("%.60q: got %v", rawURL, apiErr)
		}
	}
}

func TestEveryEncodingOfPrivateAddressIsRejected(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		firstOctet := rapid.SampledFrom([]byte{0, 8, 10, 100, 127, 169, 172, 192, 224}).Draw(t, "first")
		lowOctets := rapid.SliceOfN(rapid.Byte(), 3, 3).Draw(t, "rest")
		v4 := netip.AddrFrom4([4]byte{firstOctet, lowOctets[0], lowOctets[1], lowOctets[2]})
		isRejected := CheckAddress(v4, nil) != nil
		if (v4.IsPrivate() || !v4.IsGlobalUnicast()) && !isRejected {
			t.Fatalf("%v passed", v4)
		}
		for _, prefix := range []string{"::ffff:", "64:ff9b::"} {
			if addr := netip.MustParseAddr(prefix + v4.String()); (CheckAddress(addr, nil) != nil) != isRejected {
				t.Fatalf("%v and %v have different results", addr, v4)
			}
		}
	})
}

func FuzzCheckURL(f *testing.F) {
	f.Add("http://public.test/a?b")
	f.Add("https://u:p@[::ffff:10.0.0.1%25z]:80")
	f.Fuzz(func(t *testing.T, rawURL string) {
		if checkURL(t.Context(), rawURL, nil, lookupFakeHost) != nil {
			return
		}
		host, _ := parseHost(rawURL)
		if addr, err := netip.ParseAddr(host); err == nil && (addr.IsPrivate() || !addr.IsGlobalUnicast()) {
			t.Fatalf("%q passed", rawURL)
		}
	})
}
