// Package spool buffers data that may not fit in memory in a temporary file.
package spool

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/barge/barge/shared/disk"
)

const (
	defaultMemoryLimit = 64 << 10
	scanBufferSize     = 64 << 10
	lineBufferSize     = 2 << 10
)

// Options configures a File. The zero value is valid.
type Options struct {
	// Directory holds the temporary file. The default is os.TempDir().
	Directory string
	// MemoryLimit is the number of bytes buffered before a write goes to disk. The default is 64 KiB.
	MemoryLimit int
	// Guard, if not nil, is checked for Use before each write to disk.
	Guard *disk.Guard
	Use   disk.Use
}

// File is an append-only byte sequence that can be read any number of times, with no flush. The temporary file is
// created by the first write that exceeds Options.MemoryLimit. Reads may be concurrent with each other, but not with
// a write or with Close.
type File struct {
	options  Options
	file     *os.File // nil until the first write to disk
	fileSize int64
	tail     []byte // the bytes after fileSize
}

// New returns an empty File. The caller must Close it.
func New(options Options) *File {
	options.MemoryLimit = cmp.Or(options.MemoryLimit, defaultMemoryLimit)
	return &File{options: options}
}

// Write appends all of data, or none of it if it returns an error. The error wraps disk.ErrFull if Options.Guard
// rejects the write.
func (f *File) Write(data []byte) (int, error) {
	if len(f.tail)+len(data) <= f.options.MemoryLimit {
		f.tail = append(f.tail, data...)
		return len(data), nil
	}
	if err := f.prepareFile(); err != nil {
		return 0, err
	}
	offset := f.fileSize
	for _, chunk := range [][]byte{f.tail, data} {
		if _, err := f.file.WriteAt(chunk, offset); err != nil {
			return 0, err
		}
		offset += int64(len(chunk))
	}
	f.fileSize = offset
	f.tail = f.tail[:0]
	return len(data), nil
}

// prepareFile checks the guard, and creates the temporary file if it does not exist yet.
func (f *File) prepareFile() error {
	if f.options.Guard != nil {
		if err := f.options.Guard.CheckScratch(f.options.Use, 0); err != nil {
			return err
		}
	}
	if f.file != nil {
		return nil
	}
	file, err := os.CreateTemp(f.options.Directory, ".barge-spool-")
	if err != nil {
		return fmt.Errorf("create a temporary file: %w", err)
	}
	// Unlinked now, the file cannot outlive a crash. On Windows this fails while the file is open; Close removes it.
	_ = os.Remove(file.Name())
	f.file = file
	return nil
}

// WriteLine appends line, which must not contain a line feed, and then a line feed.
func (f *File) WriteLine(line []byte) error {
	if _, err := f.Write(line); err != nil {
		return err
	}
	_, err := f.Write([]byte{'\n'})
	return err
}

// Size returns the number of bytes written, which is the offset of the next write.
func (f *File) Size() int64 { return f.fileSize + int64(len(f.tail)) }

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(buffer []byte, offset int64) (n int, err error) {
	if offset < f.fileSize {
		n, err = f.file.ReadAt(buffer[:min(int64(len(buffer)), f.fileSize-offset)], offset)
		if err != nil || n == len(buffer) {
			return n, err
		}
	}
	tailCount, err := bytes.NewReader(f.tail).ReadAt(buffer[n:], offset+int64(n)-f.fileSize)
	return n + tailCount, err
}

// Reader returns a new reader of the bytes written so far.
func (f *File) Reader() *io.SectionReader { return io.NewSectionReader(f, 0, f.Size()) }

// ForEachLine calls visit with each line in order, without its line ending. line is valid only during the call.
func (f *File) ForEachLine(visit func(line []byte) error) error {
	scanner := bufio.NewScanner(f.Reader())
	scanner.Buffer(make([]byte, scanBufferSize), math.MaxInt)
	for scanner.Scan() {
		if err := visit(scanner.Bytes()); err != nil {
			return err
		}
	}
	return scanner.Err()
}

// ReadLineAt returns the line that starts at offset, without its line feed.
func (f *File) ReadLineAt(offset int64) ([]byte, error) {
	section := io.NewSectionReader(f, offset, f.Size()-offset)
	line, err := bufio.NewReaderSize(section, lineBufferSize).ReadBytes('\n')
	return bytes.TrimSuffix(line, []byte("\n")), err
}

// Close deletes the temporary file. It reports no error, because the content is discarded. It may be called twice.
func (f *File) Close() {
	if f.file != nil {
		_ = f.file.Close()
		_ = os.Remove(f.file.Name()) // only on Windows does the name still exist
	}
}
