package httpapi

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/gofiber/fiber/v3"
	"github.com/klauspost/compress/gzip"

	"github.com/barge/barge/shared/api"
)

// decodeContent returns a reader of body with the request's Content-Encoding removed. Reading fails if that
// encoding is not supported.
func (c *RequestContext) decodeContent(body *bodyReader) io.Reader {
	switch encoding := strings.ToLower(c.HTTP.Get(fiber.HeaderContentEncoding)); encoding {
	case "", "identity":
		return body
	case "gzip", "x-gzip":
		return &gzipBodyReader{body: body}
	default:
		c.HTTP.Set(fiber.HeaderAcceptEncoding, "gzip")
		body.err = api.Errorf(http.StatusUnsupportedMediaType, "unsupported_encoding",
			"Content-Encoding must be gzip or absent; got %.40q.", encoding)
		return body
	}
}

// gzipBodyReader decompresses body, and applies its limit to the decompressed bytes.
type gzipBodyReader struct {
	body         *bodyReader
	decompressor *gzip.Reader // nil until the first Read
	bytesRead    int64
	err          error
}

func (r *gzipBodyReader) Read(p []byte) (n int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	if r.decompressor == nil {
		r.decompressor, err = gzip.NewReader(r.body)
	}
	if err == nil {
		n, err = r.decompressor.Read(p)
	}
	r.bytesRead += int64(n)
	_, isBodyError := errors.AsType[*api.Error](err)
	switch {
	case r.bytesRead > r.body.limit:
		n = 0
		r.err = newTooLargeError(r.body.limit)
	case err == nil, errors.Is(err, io.EOF), isBodyError:
		r.err = err
	default:
		r.err = api.Errorf(http.StatusBadRequest, "invalid_gzip",
			"Content-Encoding is gzip, but the body is not a complete gzip stream. Nothing was stored.")
	}
	return n, r.err
}
