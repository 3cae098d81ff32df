package rows

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// arrayStart excludes prompts that begin with a bracket, such as "[INST]".
var arrayStart = regexp.MustCompile(`^\[\s*(\{\s*["}]|\[\s*["\[{]|[\d\s,.]*\]\s*$|"(?:[^"\\]|\\.)*"\s*(,|\]\s*$))`)

func isJSONArray(name string, head []byte) bool {
	head = trimSpace(head)
	return isArray(head) && (arrayStart.Match(head) || hasExtension(name, ".json"))
}

// readJSONArray reads each element of a JSON array as a line of JSONL. A string is a prompt.
func (p *parser) readJSONArray() {
	elements := newArrayReader(p.text, p.Limits.RowBytes)
	var state jsonlState
	var text []byte
	for elements.next() {
		p.elementNumber++
		text = append(text[:0], elements.text...)
		if isString(text) {
			text = slices.Concat([]byte(`{"prompt":`), text, []byte("}"))
		}
		if bytes.ContainsAny(text, "\r\n") {
			text = joinLines(text, p.Limits.Depth)
		}
		if !p.readJSONRow(&state, text, elements.line, 0) {
			return
		}
	}
	p.elementNumber = 0
	if f := elements.checkEnd(); f != nil {
		p.reject(elements.line, f)
	}
}

// joinLines compacts an element in place, since a row is stored as one line. It leaves an invalid element unchanged,
// which compaction could make valid.
func joinLines(element []byte, maxDepth int) []byte {
	if repaired, _ := repairJSON(element); checkValue(repaired, maxDepth) != nil {
		return element
	}
	return appendCompact(element[:0], element)
}

// arrayReader splits a JSON array into its elements, which it does not validate. Unlike jsontext.Decoder, it limits
// the size of an element, and accepts the NaN that Python writes.
type arrayReader struct {
	scanner  *bufio.Scanner
	maxBytes int64

	// The state of split, within the next token.
	scannedBytes int
	depth        int
	isInString   bool

	isClosed bool // the closing bracket has been read
	nextLine int

	line int // on which text starts
	text []byte
}

func newArrayReader(input *decodedInput, maxBytes int64) *arrayReader {
	source := bufio.NewReader(input.newReader())
	opening, _ := source.ReadBytes('[') // isJSONArray found it in the head
	r := &arrayReader{scanner: bufio.NewScanner(source), maxBytes: maxBytes}
	r.nextLine = 1 + bytes.Count(opening, []byte("\n"))
	r.line = r.nextLine
	r.scanner.Buffer(nil, int(min(maxBytes, 1<<30))+len(","))
	r.scanner.Split(r.split)
	return r
}

// split returns an element with the comma or bracket that follows it, or any text after the array.
func (r *arrayReader) split(data []byte, _ bool) (int, []byte, error) {
	if r.isClosed && len(data) > 0 {
		return len(data), data, nil
	}
	for ; r.scannedBytes < len(data); r.scannedBytes++ {
		switch c := data[r.scannedBytes]; {
		case c == '"':
			r.isInString = !r.isInString
		case r.isInString:
			if c == '\\' {
				r.scannedBytes++
			}
		case r.depth == 0 && (c == ',' || c == ']'):
			end := r.scannedBytes + 1
			r.scannedBytes = 0
			return end, data[:end], nil
		case c == '{' || c == '[':
			r.depth++
		case r.depth > 0 && (c == '}' || c == ']'):
			r.depth--
		}
	}
	return 0, nil, nil
}

// scan reads the next token, and sets line to that of its first character other than white space.
func (r *arrayReader) scan() bool {
	if !r.scanner.Scan() {
		r.line = r.nextLine
		return false
	}
	r.text = r.scanner.Bytes()
	r.line = r.nextLine + bytes.Count(r.text[:skipSpace(r.text, 0)], []byte("\n"))
	r.nextLine += bytes.Count(r.text, []byte("\n"))
	return true
}

// next advances to the next element. It ignores a comma before the closing bracket.
func (r *arrayReader) next() bool {
	if r.isClosed || !r.scan() {
		return false
	}
	r.isClosed = r.text[len(r.text)-1] == ']'
	r.text = trimSpace(r.text[:len(r.text)-1])
	return len(r.text) > 0 || !r.isClosed
}

// checkEnd rejects an array that is incomplete, or that text follows. It is called after next has returned false.
func (r *arrayReader) checkEnd() *fault {
	if errors.Is(r.scanner.Err(), bufio.ErrTooLong) {
		return newRowTooLargeFault(r.maxBytes)
	}
	if !r.isClosed {
		return newFatalFault(CodeInvalidJSON, "the JSON array is not closed: the file is truncated, "+
			"or the element after this point has an unpaired quote or bracket")
	}
	for r.scan() {
		if len(trimSpace(r.text)) > 0 {
			return newFatalFault(CodeInvalidJSON, "text follows the JSON array; a file holds one array, "+
				"or one object on each line")
		}
	}
	return nil
}

func formatElementNumber(number int) string { return fmt.Sprintf("element %d of the array", number) }
