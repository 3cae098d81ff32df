package translate

import "github.com/barge/barge/shared/protocol"

// writeOpenAITools enforces the choice by omitting tools where necessary, because llama.cpp treats
// a named choice as "auto" and Ollama ignores tool_choice.
func (t *translation) writeOpenAITools(tools, choice value) {
	constraint := t.readAnthropicChoice(choice)
	supportsToolChoice := t.target.isServer(ServerOpenAI, ServerVLLM)
	writtenCount := 0
	allowedCount := 0
	t.forEachElement(tools, func(tool value) {
		if kind := t.readTag(tool, "type"); kind != "" && kind != "custom" {
			t.rejectTag(tool, "type")
		}
		var name, description, schema, strict value
		t.readStrict(tool,
			required("name", typeString, &name),
			optional("description", typeString, &description),
			required("input_schema", typeObject, &schema),
			optional("strict", typeBool, &strict),
			ignored("type"),
			ignored("cache_control"),
			ignored("eager_input_streaming"),
		)
		if constraint.allowsTool(name.Str) {
			allowedCount++
		} else if !supportsToolChoice {
			return
		}
		writtenCount++
		if writtenCount == 1 {
			t.writeItem(`"tools":[`)
		}
		t.writeItem(`{"type":"function","function":{"name":`, name.Raw)
		t.writeMember("description", description)
		t.writeMember("parameters", schema)
		t.writeMember("strict", strict)
		t.write(`}`)
		t.writeCacheControl(tool)
		t.write(`}`)
	})
	t.checkToolChoice(constraint, choice, allowedCount)
	if writtenCount == 0 {
		return
	}
	t.write(`]`)
	switch {
	case constraint.mode == "tool" && supportsToolChoice:
		t.writeItem(`"tool_choice":{"type":"function","function":{"name":`, constraint.name.Raw, `}}`)
	case constraint.isForced():
		t.writeItem(`"tool_choice":"required"`)
	case constraint.mode != "":
		t.writeItem(`"tool_choice":"`, constraint.mode, `"`)
	}
	if constraint.isSingleCall {
		t.writeItem(`"parallel_tool_calls":false`)
	}
}

func (t *translation) writeOpenAIToolCalls(blocks []value) {
	t.writeItem(`"tool_calls":[`)
	for _, block := range blocks {
		var id, name, input value
		t.readLenient(block,
			required("id", typeString, &id),
			required("name", typeString, &name),
			required("input", typeObject, &input),
		)
		t.writeItem(`{"id":`, id.Raw, `,"type":"function","function":{"name":`, name.Raw, `,"arguments":`,
			protocol.Quote(compactJSON(input.Raw)), `}}`)
	}
	t.write(`]`)
}

// writeOpenAIToolResult writes a result's text and returns its other blocks, which
// only a user message can carry.
func (t *translation) writeOpenAIToolResult(block value) (attachments []value) {
	var id, content, failed value
	t.readStrict(block,
		ignored("type"),
		required("tool_use_id", typeString, &id),
		optional("content", typeString|typeArray, &content),
		optional("is_error", typeBool, &failed),
		ignored("cache_control"),
	)
	var list textList
	if failed.Bool() {
		list.texts = append(list.texts, `"Error:"`)
	}
	if typeOf(&content) == typeString {
		list.texts = append(list.texts, content.Raw)
	}
	t.forEachElement(content, func(inner value) {
		if t.readTag(inner, "type") == "text" {
			list.texts = append(list.texts, t.readTextBlock(inner).Raw)
			list.addMarker(t.convertMarker(inner))
		} else {
			attachments = append(attachments, inner)
		}
	})
	list.addMarker(t.convertMarker(block))
	t.writeItem(`{"role":"tool","tool_call_id":`, id.Raw, `,"content":`)
	t.writeTextList(list, paragraphSeparator)
	t.write(`}`)
	return attachments
}
