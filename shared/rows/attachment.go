package rows

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
)

// attachmentKind is the prefix of a placeholder that attaches what its column names: {{image:COLUMN}}.
type attachmentKind string

const (
	noAttachment    attachmentKind = ""
	imageAttachment attachmentKind = "image"
	fileAttachment  attachmentKind = "file" // an image, a PDF or text
)

const defaultAttachmentName = "document.pdf"

var (
	attachmentPlaceholder = regexp.MustCompile(`(?i)^(image|file)\s*:\s*(\S.*)$`)
	// forwardedScheme matches the URLs that are passed on to the upstream. None is fetched.
	forwardedScheme = regexp.MustCompile(`(?i)^(https?://|data:)`)
)

// attachment is a file in the form that a request holds it. Either url or text is set.
type attachment struct {
	url      []byte // a JSON string: a data URL, unless isRemote
	isRemote bool
	isImage  bool
	filename string
	text     []byte // the content of a text file
}

// HasAttachments reports whether the template has a placeholder that attaches an image or a file.
func (o Options) HasAttachments() bool {
	t, f := parseTemplate("template", o.Template)
	return f == nil && t.hasAttachments()
}

// loadAttachment resolves value, which is raw JSON: a path, a URL, base64, or Hugging Face's {bytes, path}.
func (p *parser) loadAttachment(kind attachmentKind, value []byte) (attachment, error) {
	if encoded := findMember(value, "bytes"); isString(encoded) {
		value = encoded
	} else if name := findMember(value, "path"); isString(name) {
		value = name
	}
	if !isString(value) {
		return attachment{}, errors.New("the value must be a path or a URL, or a list of them")
	}
	reference := string(unquote(value))
	var loaded attachment
	var err error
	if media := findEncodedMediaType(reference); media != nil {
		loaded = parseAttachmentURL(kind, media.formatURLPrefix()+reference)
	} else if forwardedScheme.MatchString(reference) {
		loaded = parseAttachmentURL(kind, reference)
	} else {
		loaded, err = p.readAttachment(kind, reference)
	}
	if err == nil && kind == imageAttachment && !loaded.isImage {
		err = errors.New("this is not a PNG, JPEG, GIF or WebP image; {{file:COLUMN}} also takes a PDF or text")
	}
	if err != nil {
		return loaded, fmt.Errorf("%s: %w", quoteText(reference), err)
	}
	return loaded, nil
}

// findEncodedMediaType returns the type of the file that text holds as base64, or nil.
func findEncodedMediaType(text string) *mediaType {
	const encodedHeadBytes = 32
	if len(text) < encodedHeadBytes || strings.Contains(text, ".") {
		return nil
	}
	head, _ := base64.StdEncoding.DecodeString(text[:encodedHeadBytes]) // a partial result is enough
	return findMediaType(head)
}

func parseAttachmentURL(kind attachmentKind, url string) attachment {
	parsed := attachment{url: appendQuoted(nil, url), filename: defaultAttachmentName}
	scheme, rest, _ := strings.Cut(url, ":")
	parsed.isRemote = !strings.EqualFold(scheme, "data")
	parsed.isImage = strings.HasPrefix(rest, "image/") || parsed.isRemote && kind == imageAttachment
	return parsed
}

func (p *parser) readAttachment(kind attachmentKind, name string) (attachment, error) {
	if p.OpenAttachment == nil {
		return attachment{}, errors.New("the server opens no file; give an https:// or data: URL, " +
			"or give barge submit the rows as a file, not with --from-batch, and it uploads their files")
	}
	file, err := p.OpenAttachment(name)
	if err != nil {
		return attachment{}, err
	}
	defer file.Close()
	maxBytes := p.Limits.RowBytes / 4 * 3
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	switch {
	case err != nil:
		return attachment{}, err
	case len(content) == 0:
		return attachment{}, errors.New("the file is empty")
	case int64(len(content)) > maxBytes:
		return attachment{}, fmt.Errorf("the file is larger than %s, which as base64 is the limit of %s for a row",
			formatBytes(maxBytes), formatBytes(p.Limits.RowBytes))
	}
	loaded := attachment{filename: path.Base(name)}
	if media := findMediaType(content); media != nil {
		loaded.url = append(base64.StdEncoding.AppendEncode([]byte(`"`+media.formatURLPrefix()), content), '"')
		loaded.isImage = media.name != pdfMediaType
	} else if kind == fileAttachment {
		loaded.text, err = ReadDocument(bytes.NewReader(content), p.Limits.RowBytes)
	}
	return loaded, err
}
