// Package compression reads and writes gzip and Zstandard streams.
package compression

import (
	"bufio"
	"bytes"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxWindowBytes bounds a decoder's memory. It is the window of `zstd --long`, and that program's own default limit.
const maxWindowBytes = 128 << 20

const magicBytes = 4

// Format is a compression format.
type Format struct {
	Name       string
	extensions []string
	magics     []string
	newReader  func(io.Reader) (io.Reader, error)
	newWriter  func(io.Writer) (io.WriteCloser, error)
}

var formats = []*Format{
	{
		Name:       "gzip",
		extensions: []string{".gz", ".gzip"},
		magics:     []string{"\x1f\x8b"},
		newReader:  func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		newWriter:  func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	},
	{
		Name:       "Zstandard",
		extensions: []string{".zst", ".zstd"},
		magics:     []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, // pzstd starts with a skippable frame
		// With a concurrency of 1 there is no goroutine, so the decoder needs no Close.
		newReader: func(r io.Reader) (io.Reader, error) {
			return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		},
		newWriter: func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) },
	},
}

// FindByContent returns the format of data that starts with head, or nil if it is not compressed.
func FindByContent(head []byte) *Format {
	for _, format := range formats {
		if slices.ContainsFunc(format.magics, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }) {
			return format
		}
	}
	return nil
}

// ReadWindowBytes returns the memory that the first Zstandard frame of data that starts with head needs. It is 0 for
// other data.
func ReadWindowBytes(head []byte) int64 {
	var header zstd.Header
	if header.Decode(head) != nil {
		return 0
	}
	if header.SingleSegment {
		return int64(min(header.FrameContentSize, maxWindowBytes))
	}
	return int64(min(header.WindowSize, maxWindowBytes))
}

func findByName(name string) *Format {
	for _, format := range formats {
		if slices.Contains(format.extensions, strings.ToLower(path.Ext(name))) {
			return format
		}
	}
	return nil
}

// TrimExtension returns name without the extension of a compression format: "a.csv" for "a.csv.gz".
func TrimExtension(name string) string {
	if findByName(name) == nil {
		return name
	}
	return strings.TrimSuffix(name, path.Ext(name))
}

// NewReader returns the content of r, decompressed if it is compressed. An invalid header fails the first Read.
func NewReader(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(magicBytes)
	if err != nil {
		return io.MultiReader(bytes.NewReader(head), failingReader{err})
	}
	format := FindByContent(head)
	if format == nil {
		return buffered
	}
	decompressed, err := format.newReader(buffered)
	if err != nil {
		return failingReader{err}
	}
	return decompressed
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

// Write passes writeContent a writer that compresses into w in the format of name's extension. If that is no
// compression format, it passes w.
func Write(w io.Writer, name string, writeContent func(io.Writer) error) error {
	format := findByName(name)
	if format == nil {
		return writeContent(w)
	}
	compressing, err := format.newWriter(w)
	if err != nil {
		return err
	}
	if err := writeContent(compressing); err != nil {
		return err
	}
	return compressing.Close()
}
