package translate

import "strings"

const pdfMediaType = "application/pdf"

// addTexts adds the non-blank texts of content to list, and rejects any part that is not text.
func (t *translation) addTexts(list *textList, content value) {
	if !isBlank(content) {
		list.texts = append(list.texts, content.Raw)
	}
	t.forEachElement(content, func(part value) {
		if t.readTag(part, "type") != "text" {
			t.rejectTag(part, "type")
		} else if text := t.readTextBlock(part); !isBlank(text) {
			list.texts = append(list.texts, text.Raw)
		}
		list.addMarker(t.convertMarker(part))
	})
}

// readTextBlock reads a text block, which has the same format in both dialects.
func (r *reader) readTextBlock(block value) (text value) {
	r.readStrict(block,
		ignored("type"),
		required("text", typeString, &text),
		ignored("cache_control"),
		ignored("prompt_cache_breakpoint"),
	)
	return text
}

func isImageType(mediaType string) bool {
	switch mediaType {
	case "image/jpeg", "image/png", "image/gif", "image/webp":
		return true
	}
	return false
}

// cutDataURL parses "data:TYPE;base64,DATA".
func cutDataURL(url string) (mediaType, data string, ok bool) {
	if !hasScheme(url, "data:") {
		return "", "", false
	}
	header, data, _ := strings.Cut(url[len("data:"):], ",")
	header, ok = strings.CutSuffix(strings.ToLower(header), ";base64")
	if !ok {
		return "", "", false
	}
	mediaType, _, _ = strings.Cut(header, ";")
	return mediaType, data, true
}

// checkWebURL rejects other schemes, such as file:, which some local servers would open.
func (r *reader) checkWebURL(url value) {
	if !hasScheme(url.Str, "https://") && !hasScheme(url.Str, "http://") {
		r.reject(url, "must be an http or https URL, or base64 data")
	}
}

func (t *translation) checkPDFSupport(file value) {
	if t.target.isServer(ServerVLLM, ServerLlamaCpp, ServerOllama) {
		t.reject(file, t.target.Server+" cannot read a PDF; send its text")
	}
}

func hasScheme(url, scheme string) bool {
	return len(url) >= len(scheme) && strings.EqualFold(url[:len(scheme)], scheme)
}
