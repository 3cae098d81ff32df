package httpapi

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"

	"github.com/gofiber/fiber/v3"
	"github.com/valyala/fasthttp"

	"github.com/barge/barge/shared/api"
)

// RangeParam describes the header that DownloadStored and DownloadRepeatable read.
var RangeParam = Header(fiber.HeaderRange, "One byte range, such as bytes=1000-, for a response with status 206.")

// singleRangePattern matches the Range headers that are served. RFC 9110 allows ignoring the others.
var singleRangePattern = regexp.MustCompile(`^bytes=(\d+-\d*|-\d+)$`)

// getRequestedRange returns the Range header, or "" if the response must have the whole content. etag is the
// content's entity tag, or empty if it has none.
func (c *RequestContext) getRequestedRange(etag string) string {
	byteRange := c.HTTP.Get(fiber.HeaderRange)
	if !singleRangePattern.MatchString(byteRange) || c.HTTP.Get(fiber.HeaderIfRange, etag) != etag {
		return ""
	}
	return byteRange
}

// DownloadStored is Download for immutable content of a known size, which id identifies. It serves a Range.
// writeFrom must write the content from offset to its end.
func (c *RequestContext) DownloadStored(
	name, mediaType, id string, size int64, writeFrom func(w io.Writer, offset int64) error,
) error {
	etag := `"` + id + `"`
	c.HTTP.Set(fiber.HeaderETag, etag)
	c.HTTP.Set(fiber.HeaderAcceptRanges, "bytes")
	if byteRange := c.getRequestedRange(etag); byteRange != "" {
		return c.downloadRange(name, mediaType, byteRange, size, writeFrom)
	}
	return c.Download(name, mediaType, size, func(w io.Writer) error { return writeFrom(w, 0) })
}

// DownloadRepeatable is Download for generated content that is the same on each call of write. To serve a Range, it
// calls write twice: first for the size.
func (c *RequestContext) DownloadRepeatable(name, mediaType string, write func(io.Writer) error) error {
	byteRange := c.getRequestedRange("")
	if byteRange == "" {
		return c.Download(name, mediaType, UnknownSize, write)
	}
	counter := &rangeWriter{destination: io.Discard, end: math.MaxInt64}
	if err := write(counter); err != nil {
		return err
	}
	return c.downloadRange(name, mediaType, byteRange, counter.offset, func(w io.Writer, offset int64) error {
		return write(&rangeWriter{destination: w, start: offset, end: math.MaxInt64})
	})
}

func (c *RequestContext) downloadRange(
	name, mediaType, byteRange string, size int64, writeFrom func(w io.Writer, offset int64) error,
) error {
	first, last, err := fasthttp.ParseByteRange([]byte(byteRange), int(size))
	if err != nil {
		c.HTTP.Set(fiber.HeaderContentRange, fmt.Sprintf("bytes */%d", size))
		return api.Errorf(http.StatusRequestedRangeNotSatisfiable, "range_not_satisfiable",
			"The Range %.60q selects none of the content's %d bytes.", byteRange, size)
	}
	length := int64(last - first + 1)
	err = c.Download(name, mediaType, length, func(w io.Writer) error {
		limited := &rangeWriter{destination: w, end: length}
		err := writeFrom(limited, int64(first))
		if limited.isComplete {
			return nil
		}
		return err
	})
	if err == nil {
		c.HTTP.Status(http.StatusPartialContent)
		c.HTTP.Set(fiber.HeaderContentRange, fmt.Sprintf("bytes %d-%d/%d", first, last, size))
	}
	return err
}

var errRangeComplete = errors.New("the requested range has been written")

// rangeWriter forwards the bytes at the offsets from start to end (exclusive), and fails with errRangeComplete at
// the first byte after them.
type rangeWriter struct {
	destination io.Writer
	start, end  int64
	offset      int64
	isComplete  bool // Write has returned errRangeComplete
}

func (w *rangeWriter) Write(p []byte) (int, error) {
	size := int64(len(p))
	from := min(max(w.start-w.offset, 0), size)
	to := min(max(w.end-w.offset, 0), size)
	w.offset += size
	if _, err := w.destination.Write(p[from:to]); err != nil {
		return 0, err
	}
	if to < size {
		w.isComplete = true
		return int(to), errRangeComplete
	}
	return len(p), nil
}
