package translate

import (
	"strings"

	"github.com/barge/barge/shared/protocol"
)

// writeAnthropicMessages writes system and messages from a chat's messages.
func (t *translation) writeAnthropicMessages(messages value) {
	var (
		system           textList
		last             value // the last message written
		lastRole         string
		hasAssistantTurn bool
		isInToolResults  bool // a user turn of tool results is still open
	)
	t.writeItem(`"messages":[`)
	t.forEachElement(messages, func(message value) {
		role := t.readTag(message, "role")
		if isInToolResults && role != "tool" && role != "user" {
			t.write(`]}`)
			isInToolResults = false
		}
		switch role {
		case "system", "developer":
			// Before the first assistant turn, the position of a system message has no effect.
			if !hasAssistantTurn {
				t.addSystemTexts(&system, message)
				return
			}
			t.writeAnthropicSystemTurn(message, lastRole)
		case "user":
			t.writeAnthropicUserTurn(message, isInToolResults)
			isInToolResults = false
		case "assistant":
			t.writeAnthropicAssistantTurn(message)
			hasAssistantTurn = true
		case "tool":
			if !isInToolResults {
				t.writeItem(`{"role":"user","content":[`)
			}
			t.writeAnthropicToolResult(message)
			isInToolResults = true
		default:
			t.rejectTag(message, "role")
		}
		last = message
		lastRole = role
	})
	if isInToolResults {
		t.write(`]}`)
	}
	t.write(`]`)
	switch lastRole {
	case "":
		t.reject(messages, "needs a user message")
	case "assistant":
		t.reject(last, "Anthropic would continue or reject a final assistant message, not respond to it")
	}
	if len(system.texts) > 0 {
		t.writeItem(`"system":`)
		t.writeTextList(system, paragraphSeparator)
	}
}

func (t *translation) addSystemTexts(list *textList, message value) {
	var content value
	t.readStrict(message, ignored("role"), required("content", typeString|typeArray, &content))
	t.addTexts(list, content)
}

func (t *translation) writeAnthropicSystemTurn(message value, previousRole string) {
	if previousRole == "assistant" {
		t.reject(message, "Anthropic takes a system message only at the start or after a user message")
	}
	var list textList
	t.addSystemTexts(&list, message)
	if len(list.texts) > 0 {
		t.writeItem(`{"role":"system","content":`)
		t.writeTextList(list, paragraphSeparator)
		t.write(`}`)
	}
}

// writeAnthropicUserTurn appends to the open turn of tool results if isInToolResults is true.
func (t *translation) writeAnthropicUserTurn(message value, isInToolResults bool) {
	var content value
	t.readStrict(message, ignored("role"), required("content", typeString|typeArray, &content))
	if !isInToolResults {
		if !isBlank(content) {
			t.writeItem(`{"role":"user","content":`, content.Raw, `}`)
			return
		}
		t.writeItem(`{"role":"user","content":[`)
	}
	t.writeAnthropicBlocks(content)
	t.closeAnthropicTurn(message)
}

func (t *translation) writeAnthropicAssistantTurn(message value) {
	var content, refusal, calls value
	t.readStrict(message,
		ignored("role"),
		optional("content", typeString|typeArray, &content),
		optional("refusal", typeString, &refusal),
		optional("tool_calls", typeArray, &calls),
		ignored("reasoning"),
		ignored("reasoning_content"),
		ignored("annotations"),
	)
	t.writeItem(`{"role":"assistant","content":[`)
	t.writeAnthropicText(content, "")
	t.forEachElement(content, func(part value) {
		switch t.readTag(part, "type") {
		case "text":
			t.writeAnthropicText(t.readTextBlock(part), t.convertMarker(part))
		case "refusal":
			var text value
			t.readStrict(part, ignored("type"), required("refusal", typeString, &text))
			t.writeAnthropicText(text, "")
		default:
			t.rejectTag(part, "type")
		}
	})
	t.writeAnthropicText(refusal, "")
	t.forEachElement(calls, t.writeAnthropicToolUse)
	t.closeAnthropicTurn(message)
}

func (t *translation) closeAnthropicTurn(message value) {
	if t.out[len(t.out)-1] == '[' {
		t.rejectMember(message, "content", "is empty, which Anthropic rejects")
	}
	t.write(`]}`)
}

// writeAnthropicBlocks writes the blocks of a user's or a tool's content.
func (t *translation) writeAnthropicBlocks(content value) {
	t.writeAnthropicText(content, "")
	t.forEachElement(content, func(part value) {
		switch t.readTag(part, "type") {
		case "text":
			t.writeAnthropicText(t.readTextBlock(part), t.convertMarker(part))
		case "image_url":
			t.writeAnthropicImage(part)
		case "file":
			t.writeAnthropicDocument(part)
		default:
			t.rejectTag(part, "type")
		}
	})
}

// writeAnthropicText omits blank text, which Anthropic rejects.
func (t *translation) writeAnthropicText(text value, marker string) {
	if !isBlank(text) {
		t.writeItem(`{"type":"text","text":`, text.Raw, marker, `}`)
	}
}

func (t *translation) writeAnthropicImage(part value) {
	var image, url value
	t.readStrict(part,
		ignored("type"),
		required("image_url", typeObject, &image),
		ignored("cache_control"),
		ignored("prompt_cache_breakpoint"),
	)
	t.readStrict(image, required("url", typeString, &url), ignored("detail"))
	mediaType, data, isInline := cutDataURL(url.Str)
	if !isInline {
		t.checkWebURL(url)
		t.writeItem(`{"type":"image","source":{"type":"url","url":`, url.Raw, `}`, t.convertMarker(part), `}`)
		return
	}
	if mediaType == "image/jpg" {
		mediaType = "image/jpeg"
	}
	if !isImageType(mediaType) {
		t.reject(url, "must be a base64 JPEG, PNG, GIF or WebP image")
	}
	t.writeItem(
		`{"type":"image","source":{"type":"base64","media_type":"`,
		mediaType,
		`","data":`,
		protocol.Quote(data),
		`}`,
	)
	t.write(t.convertMarker(part), `}`)
}

func (t *translation) writeAnthropicDocument(part value) {
	var file, contents, name value
	t.readStrict(part,
		ignored("type"),
		required("file", typeObject, &file),
		ignored("cache_control"),
		ignored("prompt_cache_breakpoint"),
	)
	t.readStrict(file, required("file_data", typeString, &contents), optional("filename", typeString, &name))
	mediaType, data, isInline := cutDataURL(contents.Str)
	const pdfInBase64 = "JVBERi" // "%PDF-"
	if !isInline && strings.HasPrefix(contents.Str, pdfInBase64) {
		mediaType = pdfMediaType
		data = contents.Str
	}
	if mediaType != pdfMediaType {
		t.reject(contents, "must be a base64 PDF")
	}
	t.checkPDFSupport(file)
	t.writeItem(
		`{"type":"document","source":{"type":"base64","media_type":"`,
		pdfMediaType,
		`","data":`,
		protocol.Quote(data),
		`}`,
	)
	if !isBlank(name) {
		t.writeMember("title", name)
	}
	t.write(t.convertMarker(part), `}`)
}
