package rows

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/barge/barge/shared/protocol/endpoint"
)

// A document is a text file whose entire content is one prompt.

// The columns of a row that is a file.
const (
	PathColumn    = "path"
	ContentColumn = "content"
)

// The range of widths, in characters, at which editors wrap text.
const (
	minWrapWidth = 55
	maxWrapWidth = 125
)

// ReadDocument returns all of a text file as UTF-8, without its BOM. A file that is
// not text, or is larger than maxBytes, gives an *InvalidError.
func ReadDocument(r io.Reader, maxBytes int64) ([]byte, error) {
	decoded := openInput(r, maxBytes)
	for _, signature := range signatures {
		if bytes.HasPrefix(decoded.head, []byte(signature.magic)) {
			return nil, newFatalFault(
				CodeUnsupportedFile,
				"this is %s, not a text file",
				signature.description,
			).toInvalidError(0)
		}
	}
	content, _ := io.ReadAll(decoded.newReader()) // decoded records the error
	if err := decoded.getReadError(CodeRowTooLarge); err != nil {
		return nil, err
	}
	if decoded.checkEncoding(content) != nil {
		return nil, newFatalFault(CodeEncoding, "this is not text in UTF-8, or in UTF-16 with a BOM, "+
			"nor a PNG, JPEG, GIF, WebP or PDF file").toInvalidError(0)
	}
	return content, nil
}

// prepareDocumentTemplates makes {{image:content}} and {{file:content}} attach the row's file, and derives
// b.mediaTemplate, in which {{content}} does so too.
func (b *requestBuilder) prepareDocumentTemplates() {
	media := *b.template
	media.columns = slices.Clone(media.columns)
	media.kinds = slices.Clone(media.kinds)
	media.isSinglePlaceholder = false
	for index, kind := range b.template.kinds {
		if !matchesColumn([]byte(ContentColumn), media.columns[index]) {
			continue
		}
		media.columns[index] = PathColumn
		media.kinds[index] = cmp.Or(kind, fileAttachment)
		if kind != noAttachment {
			b.template.columns[index] = PathColumn
		}
	}
	b.mediaTemplate = &media
}

// checkNotDocument rejects a file with no header that may be a document rather
// than a list of prompts.
func (p *parser) checkNotDocument() *fault {
	if hasExtension(p.Name, ".csv", ".tsv") {
		return nil
	}
	lines := readSample(p.text, noSeparator)
	var cause string
	switch {
	case len(lines.records) < 2:
		return nil
	case p.HasSiblings && p.Options.processesText():
		cause = "several text files are given"
	case hasExtension(p.Name, ".md", ".markdown", ".rst", ".html", ".htm", ".tex", ".eml"):
		cause = "the file has the extension of a document"
	case lines.isWrappedProse():
		cause = "sentences continue across line breaks"
	default:
		return nil
	}
	return newFatalFault(
		CodeAmbiguousInput,
		"%s, so a row could be the whole file or each line; for one row per file, add "+
			"--each-file. For one row per line, add --no-header (in the API: no_header)",
		cause,
	)
}

// processesText reports whether the options apply a task to each row's text, which
// then need not be an instruction itself.
func (o Options) processesText() bool {
	url := cmp.Or(o.Endpoint, DefaultEndpoint)
	return o.System != "" || o.Template != "" || isSet(o.Schema) ||
		url == endpoint.Embeddings || url == endpoint.Moderations
}

// isWrappedProse reports whether many lines of s are filled to one width and end
// inside a sentence that the next line continues.
func (s sample) isWrappedProse() bool {
	width := 0
	hasSentences := false
	for _, r := range s.records {
		width = max(width, utf8.RuneCount(r.cells[0].text))
		hasSentences = hasSentences || endsSentence(r.cells[0].text)
	}
	if !hasSentences || width < minWrapWidth || width > maxWrapWidth {
		return false
	}
	wrappedCount := 0
	for index := 1; index < len(s.records); index++ {
		previous := s.records[index-1].cells[0].text
		next := bytes.TrimSpace(s.records[index].cells[0].text)
		isFull := 5*utf8.RuneCount(previous) >= 4*width
		if isFull && !endsSentence(previous) && !s.hasGapAbove(index) && startsWithLetterCase(next, unicode.IsLower) {
			wrappedCount++
		}
	}
	return wrappedCount >= 2 && 3*wrappedCount >= len(s.records)
}
