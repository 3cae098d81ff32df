package rows

import "bytes"

// mediaType is a binary file format that a request can hold.
type mediaType struct {
	name, description string
	matches           func(head []byte) bool
}

const pdfMediaType = "application/pdf"

// mediaTypes are those that both OpenAI and Anthropic accept.
var mediaTypes = []*mediaType{
	{name: "image/png", description: "a PNG image", matches: matchPrefix("\x89PNG\r\n\x1a\n")},
	{name: "image/jpeg", description: "a JPEG image", matches: matchPrefix("\xff\xd8\xff")},
	{name: "image/gif", description: "a GIF image", matches: isGIF},
	{name: "image/webp", description: "a WebP image", matches: isWebP},
	{name: pdfMediaType, description: "a PDF document", matches: matchPrefix("%PDF-")},
}

// findMediaType returns the type of a file that starts with head, or nil. File names are ignored, since providers
// reject a request whose declared type differs from its content.
func findMediaType(head []byte) *mediaType {
	for _, media := range mediaTypes {
		if media.matches(head) {
			return media
		}
	}
	return nil
}

// IsMedia reports whether a file that starts with head is an image or a PDF, which a template can attach.
func IsMedia(head []byte) bool { return findMediaType(head) != nil }

func (m *mediaType) formatURLPrefix() string { return "data:" + m.name + ";base64," }

func matchPrefix(magic string) func([]byte) bool {
	return func(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }
}

func isGIF(head []byte) bool {
	return bytes.HasPrefix(head, []byte("GIF87a")) || bytes.HasPrefix(head, []byte("GIF89a"))
}

func isWebP(head []byte) bool {
	return len(head) >= 12 && string(head[:4]) == "RIFF" && string(head[8:12]) == "WEBP"
}
