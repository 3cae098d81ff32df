package rows

import (
	"errors"
	"fmt"
	"slices"

	"github.com/barge/barge/shared/protocol/endpoint"
)

// partFormats are the format strings of an endpoint's content parts. Their arguments are JSON strings.
type partFormats struct{ text, image, file, remoteFile string }

// partFormatsByEndpoint lacks Anthropic's Messages, whose parts package translate derives from those of Chat.
var partFormatsByEndpoint = map[string]partFormats{
	endpoint.Chat: {
		text:  `{"type":"text","text":%s}`,
		image: `{"type":"image_url","image_url":{"url":%s}}`,
		file:  `{"type":"file","file":{"filename":%s,"file_data":%s}}`,
	},
	endpoint.Responses: {
		text:       `{"type":"input_text","text":%s}`,
		image:      `{"type":"input_image","image_url":%s,"detail":"auto"}`,
		file:       `{"type":"input_file","filename":%s,"file_data":%s}`,
		remoteFile: `{"type":"input_file","file_url":%s}`,
	},
}

// attach implements attachFunc for p.row. An image or a PDF moves text to p.builder.parts, and follows it there.
func (p *parser) attach(text []byte, kind attachmentKind, value []byte) ([]byte, *fault) {
	if decoded := decodeJSONCell(value); decoded != nil {
		value = decoded
	}
	references := [][]byte{value}
	if isArray(value) {
		references = slices.Collect(iterateElements(value))
	}
	b := p.builder
	for _, reference := range slices.DeleteFunc(references, isBlank) {
		loaded, err := p.loadAttachment(kind, reference)
		if err == nil && loaded.url == nil {
			text = appendText(text, appendQuoted(nil, loaded.text))
		} else if err == nil {
			b.addTextPart(p.resolveEndpoint(), append(text, '"'))
			text = text[:len(`"`)]
			err = b.addAttachmentPart(p.resolveEndpoint(), loaded)
		}
		if err != nil {
			return nil, newFault(CodeInvalidAttachment, "cannot attach the %s: %v", kind, err)
		}
		if int64(len(b.parts)+len(text)) > p.Limits.RowBytes {
			return nil, newRowTooLargeFault(p.Limits.RowBytes)
		}
	}
	return text, nil
}

// addTextPart omits blank text, which Anthropic rejects.
func (b *requestBuilder) addTextPart(url string, quoted []byte) {
	if !isBlank(quoted) {
		b.addPart(partFormatsByEndpoint[url].text, normalizeEscapes(quoted))
	}
}

func (b *requestBuilder) addAttachmentPart(url string, loaded attachment) error {
	formats, takesParts := partFormatsByEndpoint[url]
	switch {
	case !takesParts:
		return fmt.Errorf("%s takes only text", url)
	case loaded.isImage:
		b.addPart(formats.image, loaded.url)
	case !loaded.isRemote:
		b.addPart(formats.file, appendQuoted(nil, loaded.filename), loaded.url)
	case formats.remoteFile != "":
		b.addPart(formats.remoteFile, loaded.url)
	default:
		return errors.New(url + " takes no file by URL; use {{image:COLUMN}} for an image, or the endpoint " +
			endpoint.Responses)
	}
	return nil
}

func (b *requestBuilder) addPart(format string, values ...any) {
	b.parts = fmt.Appendf(append(b.parts, ','), format, values...)
}

// buildPartsMember returns the body member of one user message: b.parts, and then lastText, a JSON string.
func (b *requestBuilder) buildPartsMember(url string, lastText []byte) member {
	b.addTextPart(url, lastText)
	b.messages = append(append(append(b.messages[:0], `[{"role":"user","content":[`...), b.parts[len(","):]...), "]}]"...)
	return member{name: fieldNames[getPromptField(url)], value: b.messages}
}
