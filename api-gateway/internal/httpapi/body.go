package httpapi

import (
	"encoding/json/v2"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/rpc"
)

const (
	// IOTimeout is how long a read from or a write to a client may make no progress. A transfer as a whole has no
	// deadline.
	IOTimeout = time.Minute

	// maxFieldBytes limits the parts of a request body other than rows and files.
	maxFieldBytes = 1 << 20
)

// bodyReader enforces a size limit on a streamed request body, and distinguishes a truncated body from a complete
// one. Fiber does neither.
type bodyReader struct {
	stream    io.Reader
	conn      net.Conn
	length    int64 // negative if the body is chunked
	limit     int64
	bytesRead int64
	err       error
}

// OpenBody returns the decoded request body. Reading fails after limit bytes, before or after decoding, or
// immediately if Content-Length exceeds limit.
func (c *RequestContext) OpenBody(limit int64) io.Reader {
	request := c.HTTP.RequestCtx()
	b := &bodyReader{
		stream: request.RequestBodyStream(),
		conn:   request.Conn(),
		length: int64(request.Request.Header.ContentLength()),
		limit:  limit,
	}
	switch {
	case b.stream == nil:
		b.err = io.EOF
	case b.length > limit:
		b.err = newTooLargeError(limit)
	}
	c.body = b
	return c.decodeContent(b)
}

// OpenInput returns a request body that contains rows or a file. Its limit includes maxFieldBytes for the other
// fields, so ingest enforces the exact limit on the input.
func (c *RequestContext) OpenInput() io.Reader {
	return c.OpenBody(c.Config.Get().Limits.Input.FileBytes + maxFieldBytes)
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	_ = b.conn.SetReadDeadline(time.Now().Add(IOTimeout)) // on a closed connection the read fails too
	n, err := b.stream.Read(p)
	b.bytesRead += int64(n)
	switch {
	case b.bytesRead > b.limit:
		n = 0
		b.err = newTooLargeError(b.limit)
	case err == nil, errors.Is(err, io.EOF) && b.bytesRead >= b.length:
		b.err = err
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.err = api.Errorf(
			http.StatusRequestTimeout,
			"request_timeout",
			"No data of the request body arrived for %v. Nothing was stored.",
			IOTimeout,
		)
	default:
		b.err = api.AsError(rpc.ErrTruncatedBody)
	}
	return n, b.err
}

func newTooLargeError(limit int64) error {
	return api.Errorf(
		http.StatusRequestEntityTooLarge,
		"request_too_large",
		"The request is larger than the limit of %s.",
		humanize.IBytes(uint64(limit)),
	)
}

// HasUnreadBody reports whether the client may still be sending the request body.
func (c *RequestContext) HasUnreadBody() bool {
	// Fiber reads this much of a body before it calls the handler.
	const prefetchedBytes = 8 << 10
	const chunked = -1
	length := c.HTTP.Request().Header.ContentLength()
	return (length == chunked || length > prefetchedBytes) && (c.body == nil || !errors.Is(c.body.err, io.EOF))
}

// Decode reads a JSON body of at most maxFieldBytes into value.
func (c *RequestContext) Decode(value any, options ...json.Options) error {
	data, err := io.ReadAll(c.OpenBody(maxFieldBytes))
	if err != nil {
		return err
	}
	return api.Decode(data, value, options...)
}

// DecodeOptional is api.DecodeOptional for a body of at most maxFieldBytes.
func (c *RequestContext) DecodeOptional(value any) error {
	data, err := io.ReadAll(c.OpenBody(maxFieldBytes))
	if err != nil {
		return err
	}
	return api.DecodeOptional(data, value)
}
