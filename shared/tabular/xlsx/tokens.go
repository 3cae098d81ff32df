package xlsx

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/barge/barge/shared/tabular"
)

// maxMarkupBytes allows for the tags of a row that has every column.
const maxMarkupBytes = 4 << 20

// tokenReader reads the XML of a part that may not fit in memory.
type tokenReader struct {
	io.Closer
	decoder *xml.Decoder
	// limited is what the decoder may read before the next resetLimit, since it holds a whole token in memory.
	limited      io.LimitedReader
	maxItemBytes int64
}

func (b *workbook) openTokens(partPath string) (*tokenReader, error) {
	const bufferBytes = 16 << 10
	part, err := b.openPart(partPath)
	if err != nil {
		return nil, err
	}
	t := &tokenReader{Closer: part, maxItemBytes: 2*b.options.MaxRowBytes + maxMarkupBytes}
	t.limited.R = part
	t.decoder = xml.NewDecoder(bufio.NewReaderSize(&t.limited, bufferBytes))
	return t, nil
}

// next returns the next token, which is valid until the one after it.
func (t *tokenReader) next() (xml.Token, error) {
	token, err := t.decoder.RawToken()
	switch {
	case err != nil && t.limited.N <= 0:
		return nil, tabular.ErrRowTooLarge
	case errors.Is(err, io.EOF): // every caller stops at an end tag
		return nil, io.ErrUnexpectedEOF
	}
	return token, err
}

// findItem skips to the next element named name, and resets the size limit. It returns io.EOF at the end tag of
// parent.
func (t *tokenReader) findItem(name, parent string) (xml.StartElement, error) {
	t.limited.N = t.maxItemBytes
	return t.findChild(name, parent)
}

func (t *tokenReader) findChild(name, parent string) (xml.StartElement, error) {
	for {
		token, err := t.next()
		if err != nil {
			return xml.StartElement{}, err
		}
		if start, isStart := token.(xml.StartElement); isStart && start.Name.Local == name {
			return start, nil
		}
		if end, isEnd := token.(xml.EndElement); isEnd && end.Name.Local == parent {
			return xml.StartElement{}, io.EOF
		}
	}
}

// content is what a cell or a shared string contains.
type content struct {
	text                 string
	hasValue, hasFormula bool
}

// readContent reads to the end tag of parent, and joins the text of the elements v and t. It omits phonetic runs.
func (t *tokenReader) readContent(parent string) (c content, err error) {
	var text strings.Builder
	var isInText, isInPhoneticRun bool
	for {
		token, err := t.next()
		switch token := token.(type) {
		case nil:
			return c, err
		case xml.StartElement:
			name := token.Name.Local
			isInPhoneticRun = isInPhoneticRun || name == "rPh"
			isInText = (name == "v" || name == "t") && !isInPhoneticRun
			c.hasValue = c.hasValue || isInText
			c.hasFormula = c.hasFormula || name == "f"
		case xml.CharData:
			if isInText {
				text.Write(token)
			}
		case xml.EndElement:
			isInText = false
			isInPhoneticRun = isInPhoneticRun && token.Name.Local != "rPh"
			if token.Name.Local == parent {
				c.text = unescapeText(text.String())
				return c, nil
			}
		}
	}
}

func getAttribute(element xml.StartElement, name string) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

func (b *workbook) loadSharedStrings(partPath string) error {
	tokens, err := b.openTokens(partPath)
	if err != nil {
		return err
	}
	defer tokens.Close()
	for err == nil {
		var item content
		if _, err = tokens.findItem("si", "sst"); err == nil {
			item, err = tokens.readContent("si")
		}
		if err == nil {
			err = b.strings.add(item.text)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("%s: %w", partPath, err)
}
