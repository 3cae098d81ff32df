package rows

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"

	"github.com/barge/barge/shared/compression"
)

// headBytes is the size of the prefix from which an input's format is detected.
const headBytes = 64 << 10

var errLimitExceeded = errors.New("read limit exceeded")

// limitedReader counts and limits the bytes of an input, and records its read error, because parsers do not
// reliably distinguish a failed read from invalid content.
type limitedReader struct {
	reader    io.Reader
	bytesRead int64
	limit     int64
	err       error // never io.EOF; errLimitExceeded once limit is exceeded
}

func (s *limitedReader) Read(p []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	if remainingBytes := s.limit - s.bytesRead; int64(len(p)) > remainingBytes {
		p = p[:max(remainingBytes, 1)] // at the limit, one more byte detects an overflow
	}
	n, err := s.reader.Read(p)
	s.bytesRead += int64(n)
	if s.bytesRead > s.limit {
		n = 0
		err = errLimitExceeded
	}
	if err != io.EOF {
		s.err = err
	}
	return n, err
}

// decodedInput is an input converted to UTF-8.
type decodedInput struct {
	source         *limitedReader
	head           []byte
	isHeadComplete bool // head is the entire input
	rest           io.Reader
	hasBOM         bool
	isUTF16        bool
	allowsNUL      bool

	compression *compression.Format // nil unless source is the decompression of compressed
	compressed  *limitedReader
	windowBytes int64 // of the decompressor
}

// decodeInput reads the head of src and detects its encoding. A read error is recorded in src.err.
func decodeInput(src *limitedReader) *decodedInput {
	t := &decodedInput{source: src, rest: src}
	t.readHead()
	t.head, t.hasBOM = bytes.CutPrefix(t.head, []byte("\ufeff"))
	if bytes.HasPrefix(t.head, []byte("\xff\xfe")) || bytes.HasPrefix(t.head, []byte("\xfe\xff")) {
		t.hasBOM = true
		t.isUTF16 = true
		t.rest = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(t.newReader())
		t.readHead()
	}
	return t
}

func (t *decodedInput) readHead() {
	t.head, _ = io.ReadAll(io.LimitReader(t.rest, headBytes))
	t.isHeadComplete = len(t.head) < headBytes
}

func (t *decodedInput) newReader() io.Reader {
	if t.isHeadComplete && t.source.err == nil {
		return bytes.NewReader(t.head)
	}
	return io.MultiReader(bytes.NewReader(t.head), t.rest)
}

// checkEncoding rejects a line that has invalid UTF-8, a NUL byte, or a character that failed UTF-16 decoding.
func (t *decodedInput) checkEncoding(line []byte) *fault {
	const encodingRemedy = `save the file as UTF-8 (in Excel: "CSV UTF-8")`
	switch {
	case !utf8.Valid(line):
		return newFault(CodeEncoding, "the text is not valid UTF-8; "+encodingRemedy)
	case !t.allowsNUL && bytes.IndexByte(line, 0) >= 0:
		return newFatalFault(
			CodeEncoding,
			"the line contains a NUL byte, so this is binary data, UTF-32, or UTF-16 without its BOM; "+encodingRemedy,
		)
	case t.isUTF16 && bytes.Contains(line, []byte("\ufffd")): // the decoder's replacement for invalid input
		return newFault(CodeEncoding, "the UTF-16 text has a damaged character; "+encodingRemedy)
	}
	return nil
}

func newRowTooLargeFault(limit int64) *fault {
	return newFatalFault(CodeRowTooLarge, "the row is larger than the limit of %s", formatBytes(limit))
}

func formatBytes(n int64) string { return humanize.IBytes(uint64(n)) }
