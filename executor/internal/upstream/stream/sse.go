package stream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// event is a server-sent event. Its data is valid until the next event is read.
type event struct {
	isError bool // the event's name is "error"
	data    []byte
	// isUnterminated means that the input ended before the blank line, so data may be cut.
	isUnterminated bool
}

var byteOrderMark = []byte("\ufeff")

// readEvents yields the events in input that have data. It ends after the first error, which is
// ErrTooLarge if a line or an event exceeds maxBytes.
func readEvents(input io.Reader, maxBytes int) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		scanner := bufio.NewScanner(input)
		scanner.Buffer(nil, maxBytes)
		scanner.Split(new(lineSplitter).split)
		var pending event
		for scanner.Scan() {
			line := bytes.TrimPrefix(scanner.Bytes(), byteOrderMark)
			if len(line) == 0 {
				if pending.hasData() && !yield(pending, nil) {
					return
				}
				pending = event{data: pending.data[:0]}
				continue
			}
			pending.addLine(line)
			if len(pending.data) > maxBytes {
				yield(event{}, ErrTooLarge)
				return
			}
		}
		switch err := scanner.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(event{}, ErrTooLarge)
		case err != nil:
			yield(event{}, err)
		case pending.hasData():
			pending.isUnterminated = true
			yield(pending, nil)
		}
	}
}

func (e *event) hasData() bool { return len(bytes.TrimSpace(e.data)) > 0 }

func (e *event) addLine(line []byte) {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "event":
		e.isError = string(value) == "error"
	case "error": // older versions of llama.cpp send this field in place of data
		e.isError = true
		fallthrough
	case "data":
		if len(e.data) > 0 {
			e.data = append(e.data, '\n')
		}
		e.data = append(e.data, value...)
	}
}

// lineSplitter splits at CR, LF or CRLF. It searches each byte once, however small the reads are.
type lineSplitter struct {
	searchedBytes int
	isAfterCR     bool
}

// split is a bufio.SplitFunc.
func (s *lineSplitter) split(data []byte, isAtEOF bool) (advance int, line []byte, err error) {
	start := 0
	if s.isAfterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	searchStart := max(start, s.searchedBytes)
	if offset := bytes.IndexAny(data[searchStart:], "\r\n"); offset >= 0 {
		end := searchStart + offset
		*s = lineSplitter{isAfterCR: data[end] == '\r'}
		return end + 1, data[start:end], nil
	}
	if isAtEOF && len(data) > start {
		*s = lineSplitter{}
		return len(data), data[start:], nil
	}
	s.searchedBytes = len(data)
	return 0, nil, nil
}
