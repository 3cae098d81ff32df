package webhook

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barge/barge/notifier/internal/secret"
	"github.com/barge/barge/shared/config"
)

func newConfigAllowing(network string) *config.Config {
	return &config.Config{Webhooks: config.Webhooks{AllowNetworks: []netip.Prefix{netip.MustParsePrefix(network)}}}
}

// postDelivery returns the reason for the failure of the attempt, or "".
func postDelivery(ctx context.Context, p *httpPoster, d *delivery) string {
	keyring := &secret.Keyring{Current: "whsec_c2VjcmV0"}
	if failure := p.post(ctx, d, d.resolveURL(p.config.Get()), keyring).Error; failure != nil {
		return *failure
	}
	return ""
}

func TestDialedAddressIsChecked(t *testing.T) {
	var calls atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer receiver.Close()
	live := config.NewLive(newConfigAllowing("127.0.0.1/32"))
	p := newHTTPPoster(live)
	defer p.close()
	var batchDeliveries []*delivery
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		batchDeliveries = append(batchDeliveries, &delivery{BatchURL: strings.Replace(receiver.URL, "127.0.0.1", host, 1)})
		if failure := postDelivery(t.Context(), p, batchDeliveries[len(batchDeliveries)-1]); failure != "" {
			t.Errorf("%s, while allowed: %s", host, failure)
		}
	}

	live.Set(&config.Config{Webhooks: config.Webhooks{URLs: []string{receiver.URL}}})
	if failure := postDelivery(t.Context(), p, &delivery{GlobalURLHash: hashURL(receiver.URL)}); failure != "" {
		t.Errorf("the operator's URL: %s", failure)
	}
	for _, d := range batchDeliveries { // both clients now have an open connection to it
		if failure := postDelivery(t.Context(), p, d); !strings.Contains(failure, "not public") {
			t.Errorf("%s, no longer allowed: %q", d.BatchURL, failure)
		}
	}
	if calls.Load() != 4 {
		t.Errorf("the receiver had %d calls, expected 4", calls.Load())
	}
}

func TestAttemptsAreBoundedAndDescribeFailures(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		case "/stalled":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "/silent":
			<-r.Context().Done()
		case "/headers":
			w.Header().Set("Big", strings.Repeat("x", 2*maxResponseBytes))
		case "/basic":
			if _, password, _ := r.BasicAuth(); password != "token" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}
	})
	plain := httptest.NewServer(handler)
	untrusted := httptest.NewUnstartedServer(handler)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer plain.Close()
	defer untrusted.Close()
	p := newHTTPPoster(config.NewLive(newConfigAllowing("127.0.0.1/32")))
	defer p.close()
	address := plain.Listener.Addr().String()
	for target, expected := range map[string]string{
		plain.URL + "/endless":                 "",
		plain.URL + "/stalled":                 "",
		"http://u:token@" + address + "/basic": "",
		plain.URL + "/basic":                   "status 401",
		plain.URL + "/silent":                  "no response within",
		plain.URL + "/headers":                 "without a valid HTTP response",
		untrusted.URL:                          "certificate",
		"https://" + address:                   "plain HTTP",
	} {
		timeout := time.Minute
		if strings.HasSuffix(target, "/silent") {
			timeout = 50 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		actual := postDelivery(ctx, p, &delivery{BatchURL: target + "?key=token"})
		if (actual == "") != (expected == "") || !strings.Contains(actual, expected) || strings.Contains(actual, "token") ||
			strings.Contains(actual, "127.0.0.1") {
			t.Errorf("%s: got %q, expected %q", target, actual, expected)
		}
		cancel()
	}
	removed := &delivery{GlobalURLHash: hashURL("removed")}
	if actual := postDelivery(t.Context(), p, removed); actual != errURLRemoved.Error() {
		t.Errorf("a URL that left the configuration: %q", actual)
	}
}
