package protocol

import (
	"slices"

	"github.com/tidwall/gjson"
)

// choiceMembers are the members of a choice, outside its message, that hold model output.
var choiceMembers = []string{"logprobs", "prompt_logprobs", "token_ids"}

// extractChoiceExtra returns Sample.Extra for a chat or completions choice.
func extractChoiceExtra(choice gjson.Result) string {
	var extra memberList
	message := choice.Get("message")
	content := message.Get("content")
	switch {
	case message.Get("refusal").Str != "": // the refusal is the sample's text
		extra.add("content", content.Raw)
	case content.IsArray():
		extra.add("content", removeText(content))
	}
	extra.addAllExcept(message, "role", "content", "refusal")
	for name, value := range choice.ForEach {
		if slices.Contains(choiceMembers, name.Str) {
			extra.add(name.Str, value.Raw)
		}
	}
	return extra.encode()
}

// extractMessageExtra returns Sample.Extra for a response of the Messages endpoint.
func extractMessageExtra(body gjson.Result) string {
	var extra memberList
	extra.add("content", removeText(body.Get("content")))
	return extra.encode()
}

// extractOutputExtra returns Sample.Extra for a response of the Responses endpoint.
func extractOutputExtra(body gjson.Result, hasRefusal bool) string {
	var items []string
	for _, item := range body.Get("output").Array() {
		if item.Get("type").Str != "message" {
			var payload memberList
			payload.addAllExcept(item, "type", "id", "status")
			if len(payload) > 0 {
				items = append(items, item.Raw)
			}
			continue
		}
		parts := removeText(item.Get("content"))
		if hasRefusal {
			parts = item.Get(`content.#(type!="refusal")#`).Raw
		}
		if !IsEmptyJSON(parts) {
			items = append(items, encodeOutputMessage(parts))
		}
	}
	var extra memberList
	extra.add("output", encodeArray(items))
	return extra.encode()
}

func encodeOutputMessage(rawParts string) string {
	return `{"type":"message","role":"assistant","content":` + rawParts + "}"
}
