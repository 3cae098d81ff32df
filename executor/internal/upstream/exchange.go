package upstream

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/executor/internal/upstream/stream"
)

// maxDrainTime is how long the end of a response may follow a stream's last event, if its connection is to be reused.
const maxDrainTime = 100 * time.Millisecond

// minBilledAge is how long a connection must last before its loss may follow billed work. A proxy without a backend
// closes it sooner.
const minBilledAge = 100 * time.Millisecond

// preparedCall is a row as it is sent to a replica.
type preparedCall struct {
	replica  *replica
	row      *Request
	endpoint string // the upstream's, which translation may have changed
	body     []byte // without the members that request a stream
}

// exchange is one HTTP request and its outcome.
type exchange struct {
	outcome Outcome
	// status, server and body are the response's. They are empty if it did not arrive in full.
	status int
	server string
	body   []byte

	startedAt time.Time
	duration  time.Duration
}

// send makes one request for call in form, and waits for up to the upstream's timeout.
func (c *Client) send(ctx context.Context, call *preparedCall, form stream.Form) exchange {
	requestBody, err := form.Apply(call.body)
	if err != nil {
		return exchange{outcome: NewInvalidOutcome(call.row.Endpoint, "invalid_request", err.Error())}
	}
	limits := newResponseLimits(ctx, c.timeout, call.row.Memory)
	defer limits.abort()
	ctx = limits.ctx
	request := c.newRequest(
		ctx,
		c.protocol.BuildURL(call.replica.baseURL, call.endpoint, call.row.UpstreamModel),
		call.row,
	)
	setBody(request, requestBody)
	if form != stream.Plain { // a proxy that compresses a stream also buffers it
		request.Header = maps.Clone(request.Header)
		request.Header.Set("Accept-Encoding", "identity")
	}
	e := exchange{startedAt: time.Now()}
	var body []byte
	response, err := call.replica.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = c.readResponse(response, call.endpoint, form, limits)
	}
	e.duration = time.Since(e.startedAt)
	if err != nil {
		e.outcome = c.classifyTransportError(ctx, err)
		summary, _ := summarizeResponse(body) // a stream may have reported usage, which is billed
		e.outcome.setUsage(summary, call.body)
		isUnanswered := response != nil || e.outcome.Kind != ConnectionLost || e.duration >= minBilledAge
		if isUnanswered && !isConnectError(err) {
			e.outcome.UnansweredCount = 1
		}
		return e
	}
	e.outcome = c.parseHTTPResponse(call.row, response, body)
	e.status = response.StatusCode
	e.server = driver.GetHeader(response.Header, "Server")
	e.body = body
	if slices.Contains(timeoutStatuses, e.status) {
		e.outcome.UnansweredCount = 1
	}
	return e
}

// readResponse returns the body of response, or what its stream accumulates to.
func (c *Client) readResponse(
	response *http.Response,
	endpoint string,
	form stream.Form,
	limits *responseLimits,
) ([]byte, error) {
	decodeContent(response)
	if response.StatusCode/100 != 2 {
		// The status suffices if the body is cut or too large.
		body, _ := limits.readAll(response.Body, min(c.maxResponseBytes, maxErrorBodyBytes))
		return body, nil
	}
	isLabeledAsStream := strings.HasPrefix(driver.GetHeader(response.Header, "Content-Type"), "text/event-stream")
	if form == stream.Plain && (!isLabeledAsStream || stream.GetFullForm(endpoint) == stream.Plain) {
		return c.readBody(response.Body, response.ContentLength, limits)
	}
	// Servers ignore `stream` and mislabel responses, so the content decides.
	content := bufio.NewReader(response.Body)
	if !startsWithEvent(content) {
		return c.readBody(content, -1, limits)
	}
	body, err := stream.Accumulate(endpoint, content, int(c.maxResponseBytes), limits.reserve)
	if err == nil {
		timer := time.AfterFunc(maxDrainTime, limits.abort)
		defer timer.Stop()
		_, _ = io.Copy(io.Discard, content)
	}
	return body, err
}

// startsWithEvent discards leading white space, and reports whether content is neither JSON nor HTML.
func startsWithEvent(content *bufio.Reader) bool {
	for {
		next, err := content.Peek(1)
		if err != nil {
			return true // Accumulate reports that the stream ended
		}
		if len(bytes.TrimSpace(next)) > 0 {
			return !bytes.ContainsAny(next, "{[<")
		}
		_, _ = content.Discard(1)
	}
}

// readBody reads content, which has size bytes unless that is negative.
func (c *Client) readBody(content io.Reader, size int64, limits *responseLimits) ([]byte, error) {
	switch {
	case size > c.maxResponseBytes:
		return nil, stream.ErrTooLarge
	case size >= 0:
		if err := limits.reserve(size); err != nil {
			return nil, err
		}
		body := make([]byte, size)
		_, err := io.ReadFull(content, body)
		return body, err
	}
	body, err := limits.readAll(content, c.maxResponseBytes+1)
	if int64(len(body)) > c.maxResponseBytes {
		return nil, stream.ErrTooLarge
	}
	return body, err
}

// decodeContent inflates a gzip body that was not requested. net/http inflates one that was.
func decodeContent(response *http.Response) {
	encoding := driver.GetHeader(response.Header, "Content-Encoding")
	if strings.EqualFold(encoding, "gzip") || strings.EqualFold(encoding, "x-gzip") {
		response.Body = &gzipBody{ReadCloser: response.Body}
		response.ContentLength = -1
	}
}

// gzipBody reads the gzip header in its first Read, so that a failure is an error of that Read.
type gzipBody struct {
	io.ReadCloser
	inflated *gzip.Reader
	err      error
}

func (b *gzipBody) Read(p []byte) (int, error) {
	if b.inflated == nil && b.err == nil {
		b.inflated, b.err = gzip.NewReader(b.ReadCloser)
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.inflated.Read(p)
}
