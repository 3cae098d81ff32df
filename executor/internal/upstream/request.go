package upstream

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/shared/telemetry"
)

// newRequest returns a POST without a body. Its header may be shared with other requests.
func (c *Client) newRequest(ctx context.Context, address *url.URL, row *Request) *http.Request {
	request := http.Request{Method: http.MethodPost, URL: address, Header: c.protocol.BuildHeader(*row)}
	if len(c.headers) > 0 {
		applyHeaders(&request, c.headers)
	}
	if row.Trace != "" {
		request.Header = maps.Clone(request.Header)
		telemetry.Inject(row.Trace, request.Header.Set)
	}
	if user := address.User; user != nil && request.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.Header = maps.Clone(request.Header)
		request.SetBasicAuth(user.Username(), password)
	}
	return request.WithContext(ctx)
}

// applyHeaders gives request the configured headers. They replace Barge's own, but add to a batch's beta features.
func applyHeaders(request *http.Request, headers http.Header) {
	const betaName = "Anthropic-Beta"
	batchBeta := driver.GetHeader(request.Header, betaName)
	request.Header = maps.Clone(request.Header)
	maps.Copy(request.Header, headers)
	request.Host = driver.GetHeader(headers, "Host")
	if beta := driver.GetHeader(headers, betaName); beta != "" && batchBeta != "" {
		request.Header.Set(betaName, batchBeta+","+beta)
	}
}

func setBody(request *http.Request, body []byte) {
	openBody := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body, _ = openBody()
	request.GetBody = openBody
	request.ContentLength = int64(len(body))
}
