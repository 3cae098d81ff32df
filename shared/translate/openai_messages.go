package translate

import "github.com/tidwall/gjson"

// writeOpenAIMessages writes a chat's messages. Text-only content becomes one string, because many
// chat templates accept nothing else.
func (t *translation) writeOpenAIMessages(system, messages value) {
	t.writeItem(`"messages":[`)
	t.writeOpenAISystemTurn(system)
	var last value
	var lastRole string
	t.forEachElement(messages, func(message value) {
		var role, content value
		t.readStrict(message, required("role", typeString, &role), required("content", typeString|typeArray, &content))
		switch role.Str {
		case "system":
			t.writeOpenAISystemTurn(content)
		case "user":
			t.writeOpenAIUserTurn(content)
		case "assistant":
			t.writeOpenAIAssistantTurn(content)
		default:
			t.rejectTag(message, "role")
		}
		last = message
		lastRole = role.Str
	})
	t.write(`]`)
	switch {
	case lastRole == "":
		t.reject(messages, "needs a user message")
	case lastRole == "assistant" && t.target.Server == ServerVLLM:
		t.writeItem(`"continue_final_message":true,"add_generation_prompt":false`)
	case lastRole == "assistant":
		t.reject(last, "only an upstream with `server: vllm` can continue a final assistant message")
	}
}

func (t *translation) writeOpenAISystemTurn(content value) {
	var list textList
	t.addTexts(&list, content)
	if len(list.texts) > 0 {
		t.writeItem(`{"role":"system","content":`)
		t.writeTextList(list, paragraphSeparator)
		t.write(`}`)
	}
}

// writeOpenAIUserTurn writes a message for each tool result, then one for the rest.
func (t *translation) writeOpenAIUserTurn(content value) {
	if !content.IsArray() {
		t.writeItem(`{"role":"user","content":`, content.Raw, `}`)
		return
	}
	if isEmpty(content) {
		t.reject(content, "is empty")
	}
	rest := make([]value, 0, 4)
	t.forEachElement(content, func(block value) {
		if t.readTag(block, "type") == "tool_result" {
			rest = append(rest, t.writeOpenAIToolResult(block)...)
		} else {
			rest = append(rest, block)
		}
	})
	switch {
	case len(rest) == 1 && t.readTag(rest[0], "type") == "text":
		list := textList{texts: []string{t.readTextBlock(rest[0]).Raw}}
		list.addMarker(t.convertMarker(rest[0]))
		t.writeItem(`{"role":"user","content":`)
		t.writeTextList(list, "")
		t.write(`}`)
	case len(rest) > 0:
		t.writeItem(`{"role":"user","content":[`)
		for _, block := range rest {
			if t.readTag(block, "type") == "document" {
				t.writeOpenAIDocument(block)
				t.markLastPart(block)
			} else {
				t.writeOpenAIPart(block)
			}
		}
		t.write(`]}`)
	}
}

func (t *translation) writeOpenAIAssistantTurn(content value) {
	if !content.IsArray() {
		t.writeItem(`{"role":"assistant","content":`, content.Raw, `}`)
		return
	}
	var list textList
	var calls []value
	t.forEachElement(content, func(block value) {
		switch t.readTag(block, "type") {
		case "text":
			list.texts = append(list.texts, t.readTextBlock(block).Raw)
		case "tool_use":
			t.readStrict(block, ignored("type"), ignored("id"), ignored("name"), ignored("input"), ignored("cache_control"))
			calls = append(calls, block)
		case "thinking", "redacted_thinking":
			// Omitted: only the model that signed a thinking block can use it.
		default:
			t.rejectTag(block, "type")
		}
		list.addMarker(t.convertMarker(block))
	})
	t.writeItem(`{"role":"assistant"`)
	t.writeOpenAIAssistantContent(list, calls)
	t.write(`}`)
}

func (t *translation) writeOpenAIAssistantContent(list textList, calls []value) {
	t.writeItem(`"content":`)
	if len(list.texts) == 0 && len(calls) > 0 {
		t.write(`null`)
	} else {
		t.writeTextList(list, "")
	}
	if len(calls) > 0 {
		t.writeOpenAIToolCalls(calls)
	}
}

func (t *translation) writeOpenAIPart(block value) {
	switch t.readTag(block, "type") {
	case "text":
		t.writeOpenAIText(t.readTextBlock(block))
	case "image":
		t.writeOpenAIImage(block)
	default:
		t.rejectTag(block, "type")
	}
	t.markLastPart(block)
}

func (t *translation) writeOpenAIText(text value) {
	if text.Type == gjson.String {
		t.writeItem(`{"type":"text","text":`, text.Raw, `}`)
	}
}

func (t *translation) writeOpenAIImage(block value) {
	var source, url, mediaType, data value
	t.readStrict(block, ignored("type"), required("source", typeObject, &source), ignored("cache_control"))
	switch t.readTag(source, "type") {
	case "url":
		t.readStrict(source, ignored("type"), required("url", typeString, &url))
		t.checkWebURL(url)
		if t.target.Server == ServerOllama {
			t.reject(url, "Ollama does not fetch images; send the image as base64")
		}
		t.writeItem(`{"type":"image_url","image_url":{"url":`, url.Raw, `}}`)
	case "base64":
		t.readStrict(source,
			ignored("type"),
			required("media_type", typeString, &mediaType),
			required("data", typeString, &data),
		)
		if !isImageType(mediaType.Str) {
			t.reject(mediaType, "must be image/jpeg, image/png, image/gif or image/webp")
		}
		t.writeItem(`{"type":"image_url","image_url":{"url":"data:`, mediaType.Str, `;base64,`, trimQuotes(data.Raw), `"}}`)
	default:
		t.rejectTag(source, "type")
	}
}

// writeOpenAIDocument writes the title and context too, since the model reads them.
func (t *translation) writeOpenAIDocument(block value) {
	var source, title, context, citations, cite, contents value
	t.readStrict(block,
		ignored("type"),
		required("source", typeObject, &source),
		optional("title", typeString, &title),
		optional("context", typeString, &context),
		optional("citations", typeObject, &citations),
		ignored("cache_control"),
	)
	t.readStrict(citations, optional("enabled", typeBool, &cite))
	if cite.Bool() {
		t.reject(citations, messageUnsupported)
	}
	switch t.readTag(source, "type") {
	case "base64":
		t.writeOpenAIText(context)
		t.writeOpenAIFile(source, title)
		return
	case "text":
		t.readStrict(source, ignored("type"), ignored("media_type"), required("data", typeString, &contents))
	case "content":
		t.readStrict(source, ignored("type"), required("content", typeString|typeArray, &contents))
	default:
		t.rejectTag(source, "type")
	}
	t.writeOpenAIText(title)
	t.writeOpenAIText(context)
	t.writeOpenAIText(contents)
	t.forEachElement(contents, t.writeOpenAIPart)
}

func (t *translation) writeOpenAIFile(source, title value) {
	var mediaType, data value
	t.readStrict(source,
		ignored("type"),
		required("media_type", typeString, &mediaType),
		required("data", typeString, &data),
	)
	if mediaType.Str != pdfMediaType {
		t.reject(mediaType, "must be "+pdfMediaType)
	}
	t.checkPDFSupport(source)
	name := `"document.pdf"`
	if !isBlank(title) {
		name = title.Raw
	}
	t.writeItem(`{"type":"file","file":{"filename":`, name, `,"file_data":"data:`, pdfMediaType, `;base64,`,
		trimQuotes(data.Raw), `"}}`)
}
