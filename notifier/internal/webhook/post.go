package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/barge/barge/notifier/internal/secret"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/retry"
	"github.com/barge/barge/shared/telemetry"
)

const (
	attemptTimeout = 15 * time.Second
	// A response body is read only so that its connection can be reused.
	bodyTimeout      = time.Second
	maxResponseBytes = 64 << 10
)

var errURLRemoved = errors.New("the URL is no longer in the configuration")

// httpPoster signs and sends webhook requests.
type httpPoster struct {
	config  *config.Live
	trusted *http.Client // for the operator's URLs

	mu            sync.Mutex
	guarded       *http.Client // for a batch's webhook_url
	guardedConfig *config.Config
}

func newHTTPPoster(cfg *config.Live) *httpPoster {
	current := cfg.Get()
	return &httpPoster{
		config:        cfg,
		trusted:       newClient(&net.Dialer{}, http.ProxyFromEnvironment),
		guarded:       newGuardedClient(current),
		guardedConfig: current,
	}
}

func newClient(dialer *net.Dialer, proxy func(*http.Request) (*url.URL, error)) *http.Client {
	dialer.Timeout = attemptTimeout // a dial may outlive its request
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:                  proxy,
			DialContext:            dialer.DialContext,
			ForceAttemptHTTP2:      true,
			TLSHandshakeTimeout:    attemptTimeout,
			MaxIdleConns:           256,
			MaxIdleConnsPerHost:    16,
			IdleConnTimeout:        30 * time.Second,
			MaxResponseHeaderBytes: maxResponseBytes,
			DisableCompression:     true,
		},
	}
}

// newGuardedClient returns a client that checks each address when it is dialed, after DNS
// resolution. It uses no proxy, which would bypass that check.
func newGuardedClient(cfg *config.Config) *http.Client {
	return newClient(&net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		addrPort, _ := netip.ParseAddrPort(address) // CheckAddress rejects the zero address
		return events.CheckAddress(addrPort.Addr(), cfg.Webhooks.AllowNetworks)
	}}, nil)
}

// getGuardedClient replaces the client after a reload, so that no connection outlives the
// allow_networks that permitted it.
func (p *httpPoster) getGuardedClient() *http.Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cfg := p.config.Get(); cfg != p.guardedConfig {
		p.guarded.CloseIdleConnections()
		p.guardedConfig = cfg
		p.guarded = newGuardedClient(cfg)
	}
	return p.guarded
}

func (p *httpPoster) close() {
	p.trusted.CloseIdleConnections()
	p.guarded.CloseIdleConnections()
}

// attemptResult is an attempt, with the delay that its response requested.
type attemptResult struct {
	api.DeliveryAttempt
	retryAfter time.Duration // 0 unless a failed attempt had a Retry-After header
}

// isGone reports whether the receiver has responded that its URL no longer exists.
func (r attemptResult) isGone() bool { return r.StatusCode != nil && *r.StatusCode == http.StatusGone }

func (p *httpPoster) post(
	ctx context.Context,
	d *delivery,
	target *url.URL,
	keyring *secret.Keyring,
) attemptResult {
	startedAt := time.Now()
	status, header, err := p.sendRequest(ctx, d, target, keyring)
	result := attemptResult{
		At:         startedAt.Unix(),
		DurationMS: time.Since(startedAt).Milliseconds(),
		StatusCode: api.OrNull(status),
		Error:      api.OrNull(describeFailure(status, err)),
	}
	if result.Error != nil {
		result.retryAfter = retry.ParseHeaderDelay(header.Get("Retry-After"), time.Now())
	}
	return result
}

func (p *httpPoster) sendRequest(
	ctx context.Context,
	d *delivery,
	target *url.URL,
	keyring *secret.Keyring,
) (status int, header http.Header, err error) {
	defer panics.Recover(&err)
	if target == nil {
		return 0, nil, errURLRemoved
	}
	now := time.Now()
	signature, err := keyring.Sign(d.EventID, now, []byte(d.Body))
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), strings.NewReader(d.Body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Barge")
	request.Header.Set(standardwebhooks.HeaderWebhookID, d.EventID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	telemetry.Inject(telemetry.EncodeContext(ctx), request.Header.Set)
	client := p.trusted
	if d.GlobalURLHash == "" {
		client = p.getGuardedClient()
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	defer time.AfterFunc(bodyTimeout, cancel).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, maxResponseBytes)
	return response.StatusCode, response.Header, nil
}

// describeFailure returns the reason for a failed attempt, or "" for a successful one. It
// returns no text of err that may quote the URL, an address or the response.
func describeFailure(status int, err error) string {
	if err == nil {
		switch status / 100 {
		case 2:
			return ""
		case 3:
			return fmt.Sprintf("the receiver responded with status %d, and redirects are not followed", status)
		}
		return fmt.Sprintf("the receiver responded with status %d", status)
	}
	if errors.Is(err, panics.ErrRecovered) {
		return err.Error()
	}
	for _, known := range []error{errURLRemoved, events.ErrForbiddenAddress} {
		if errors.Is(err, known) {
			return known.Error()
		}
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host's name could not be resolved"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the receiver's TLS certificate is expired, untrusted or for another name"
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return fmt.Sprintf("no response within %v", attemptTimeout)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return "the URL says https, but the receiver uses plain HTTP"
	}
	return "the connection ended without a valid HTTP response"
}
