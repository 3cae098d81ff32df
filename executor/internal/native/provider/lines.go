package provider

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/panics"
)

// lineOverhead is the size allowed for the members of a result line other than the response body.
const lineOverhead = 64 << 10

// lineCopyCount is how many copies of a line exist until its result is stored.
const lineCopyCount = 4

// Outcome is what a provider did with a row.
type Outcome uint8

// The outcomes.
const (
	unreadable Outcome = iota
	Responded          // an HTTP response with any status
	Errored            // an error without an HTTP status
	TooLarge
	Expired
	Cancelled
)

// Line is the result of one row in a provider's results file.
type Line struct {
	ID        string
	Outcome   Outcome
	Status    int
	RequestID string
	Body      []byte
}

// DownloadStats counts the bytes and the readable and unreadable lines of a download.
type DownloadStats struct {
	Bytes             int64
	Lines, Unreadable int
}

// Add adds other to s.
func (s *DownloadStats) Add(other DownloadStats) {
	s.Bytes += other.Bytes
	s.Lines += other.Lines
	s.Unreadable += other.Unreadable
}

// readLines downloads route, and fails if no readable line arrives within the upstream's timeout.
func (c apiClient) readLines(
	ctx context.Context,
	route string,
	parse func(gjson.Result) Line,
	visit func(Line) error,
) (DownloadStats, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	idleTimer := time.AfterFunc(c.settings.Timeout, cancel)
	defer idleTimer.Stop()
	body, failure := c.client.Send(ctx, &c.sampleRow, upstream.ProviderRequest{Method: http.MethodGet, Route: route})
	if body == nil {
		return DownloadStats{}, &Error{Outcome: failure}
	}
	defer body.Close()
	maxLineBytes := c.maxRowResponseBytes + lineOverhead
	reservedLineBytes := int64(buffer.MinBytes) // smaller reads do not extend the timeout
	meter := buffer.NewMeter(body, func(lineBytes int64) error {
		lineBytes = min(lineBytes, maxLineBytes)
		if lineBytes <= reservedLineBytes {
			return nil
		}
		reservedLineBytes = lineBytes
		idleTimer.Stop() // waiting for memory is not the provider's time
		defer idleTimer.Reset(c.settings.Timeout)
		return buffer.FromContext(ctx).GrowTo(lineCopyCount * lineBytes)
	})
	return scanLines(meter, int(maxLineBytes), parse, func(line Line) error {
		meter.EndItem()
		idleTimer.Reset(c.settings.Timeout)
		return visit(line)
	})
}

// scanLines calls visit for each readable line. A line longer than maxLineBytes is TooLarge.
func scanLines(
	source io.Reader,
	maxLineBytes int,
	parse func(gjson.Result) Line,
	visit func(Line) error,
) (stats DownloadStats, err error) {
	var text []byte
	reader := bufio.NewReaderSize(source, 256<<10)
	for isAtEOF := false; !isAtEOF; {
		chunk, err := reader.ReadSlice('\n')
		stats.Bytes += int64(len(chunk))
		if len(text) <= maxLineBytes {
			text = append(text, chunk...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		isAtEOF = errors.Is(err, io.EOF)
		if err != nil && !isAtEOF {
			return stats, newTruncatedError(err)
		}
		if line, isBlank := parseLine(text, maxLineBytes, parse); line.Outcome != unreadable && line.ID != "" {
			stats.Lines++
			if err := visit(line); err != nil {
				return stats, err
			}
		} else if !isBlank {
			stats.Unreadable++
		}
		text = text[:0]
	}
	return stats, nil
}

func parseLine(text []byte, maxLineBytes int, parse func(gjson.Result) Line) (line Line, isBlank bool) {
	defer panics.Recover(new(error)) // the line is then unreadable
	if len(text) > maxLineBytes {
		return Line{ID: gjson.GetBytes(text, "custom_id").Str, Outcome: TooLarge}, false
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
		line = parse(gjson.ParseBytes(text))
	}
	return line, len(text) == 0
}
