package httpapi

import (
	"errors"
	"io"
	"iter"
	"mime"
	"net"
	"time"

	"github.com/gofiber/fiber/v3"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/panics"
)

// UnknownSize is the size of a stream that is generated while it is sent.
const UnknownSize = -1

// maxWriteBytes is the size of one write, which the client must accept within IOTimeout.
const maxWriteBytes = 256 << 10

// Download is Stream with a Content-Disposition header for the file name.
func (c *RequestContext) Download(name, mediaType string, size int64, write func(io.Writer) error) error {
	err := c.Stream(mediaType, size, write)
	if err == nil {
		c.HTTP.Set(fiber.HeaderContentDisposition, mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	return err
}

// Stream responds with the output of write, which continues after the handler has returned. If size is
// UnknownSize, each write is flushed. An error before the first write is returned. A later one, or the revocation
// of the caller's key, closes the connection, so that the client cannot mistake a partial body for a complete
// one.
func (c *RequestContext) Stream(mediaType string, size int64, write func(io.Writer) error) error {
	s := &responseStream{request: c, conn: c.HTTP.RequestCtx().Conn()}
	s.next, s.stop = iter.Pull(func(yield func([]byte) bool) {
		defer panics.Recover(&s.err)
		s.err = write(yieldWriter(yield))
	})
	s.firstChunk, _ = s.next()
	if s.err != nil {
		return s.err
	}
	response := c.HTTP.Response()
	response.Header.SetContentType(mediaType)
	response.SetBodyStream(s, int(size))
	s.releaseMemory = c.releaseMemory
	c.releaseMemory = nil
	return nil
}

var (
	errClientDisconnected = errors.New("client disconnected")
	errKeyRevoked         = errors.New("the caller's key was revoked")
)

type yieldWriter func([]byte) bool

func (yield yieldWriter) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); sent += maxWriteBytes {
		if !yield(p[sent:min(sent+maxWriteBytes, len(p))]) {
			return sent, errClientDisconnected
		}
	}
	return len(p), nil
}

// responseStream is a fasthttp.BodyWriterTo. Unlike fasthttp's StreamWriter it can fail, and it does not copy the
// body.
type responseStream struct {
	request       *RequestContext
	conn          net.Conn
	firstChunk    []byte
	next          func() ([]byte, bool)
	stop          func()
	releaseMemory func() // may be nil
	err           error
}

func (s *responseStream) SupportsBodyWriteTo() bool { return true }

// Read exists because SetBodyStream requires an io.Reader; fasthttp calls only WriteTo.
func (s *responseStream) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (s *responseStream) WriteTo(w io.Writer) (written int64, err error) {
	var checkedConfig *config.Config
	for chunk := s.firstChunk; chunk != nil; chunk, _ = s.next() {
		if cfg := s.request.Config.Get(); cfg != checkedConfig && s.request.Caller.Key != "" {
			checkedConfig = cfg
			if s.request.IsKeyRevoked() {
				return written, errKeyRevoked
			}
		}
		_ = s.conn.SetWriteDeadline(time.Now().Add(IOTimeout)) // on a closed connection the write fails too
		n, err := w.Write(chunk)
		written += int64(n)
		if err != nil {
			return written, err
		}
	}
	if s.err != nil {
		s.request.Log.WarnContext(s.request.Context, "aborted a streamed response",
			"route", s.request.Route.Name, "request_id", s.request.RequestID, "error", s.err)
		return written, s.err
	}
	return written, s.conn.SetWriteDeadline(time.Now().Add(IOTimeout))
}

func (s *responseStream) Close() error {
	s.stop()
	if s.releaseMemory != nil {
		s.releaseMemory()
	}
	return nil
}
