package stream

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"
)

// completionAccumulator builds a chat or text completion from its chunks.
type completionAccumulator struct {
	*document
	isChat bool
}

func (a *completionAccumulator) addEvent(chunk gjson.Result) (isLast bool, err error) {
	for name, value := range chunk.ForEach {
		switch {
		case name.Str == "choices":
			for _, choice := range value.ForEach {
				a.addChoice(choice)
			}
		case name.Str == "obfuscation": // pads a chunk
		case name.Str == "created" && value.Num == 0: // in the chunks of Azure's content filter
		case name.Str == "x_groq" && value.Get("usage").IsObject():
			a.update(a.ensureMember(a.root, "usage"), value.Get("usage"))
		default:
			a.update(a.ensureMember(a.root, name.Str), value)
		}
	}
	return false, nil
}

func (a *completionAccumulator) addChoice(delta gjson.Result) {
	if !delta.IsObject() {
		return
	}
	choice := a.ensureItem(a.ensureMember(a.root, "choices"), delta.Get("index").Int())
	for name, value := range delta.ForEach {
		switch {
		case name.Str == "delta" && value.IsObject():
			a.mergeDelta(a.ensureMember(choice, "message"), "", value, 0)
		case name.Str == "delta", name.Str == "message": // Perplexity repeats the message so far
		case name.Str == "text":
			a.mergeDelta(a.ensureMember(choice, name.Str), name.Str, value, 0)
		case name.Str == "logprobs", name.Str == "token_ids":
			a.appendArrays(a.ensureMember(choice, name.Str), value)
		case name.Str == "usage": // Moonshot's
			a.update(a.ensureMember(a.root, name.Str), value)
		default:
			a.update(a.ensureMember(choice, name.Str), value)
		}
	}
}

// finish accepts a stream without [DONE] if it has usage, which is the last thing that a server sends.
func (a *completionAccumulator) finish(hasEndMarker bool) error {
	choices := a.root.members["choices"]
	if choices.isEmpty() || !hasEndMarker && a.root.members["usage"].isEmpty() {
		return ErrEndedEarly
	}
	choices.sortItems()
	for _, choice := range choices.items {
		// A gateway may send [DONE] after it has lost its own upstream.
		if choice.members["finish_reason"].isEmpty() {
			return fmt.Errorf("%w: a choice has no finish_reason", ErrEndedEarly)
		}
		if a.isChat {
			a.finishMessage(a.ensureMember(choice, "message"))
		}
	}
	if a.isChat {
		a.set(a.ensureMember(a.root, "object"), `"chat.completion"`)
	}
	return nil
}

func (a *completionAccumulator) finishMessage(message *node) {
	if role := a.ensureMember(message, "role"); role.isEmpty() {
		a.set(role, `"assistant"`)
	}
	toolCalls := message.members["tool_calls"]
	content := a.ensureMember(message, "content")
	if content.isEmpty() && (!toolCalls.isEmpty() || !message.members["refusal"].isEmpty()) {
		a.set(content, "null")
	}
	if toolCalls.isEmpty() {
		return
	}
	toolCalls.sortItems()
	for _, toolCall := range toolCalls.items {
		delete(toolCall.members, "index")
	}
}

// sortItems orders the items of n by index, unless several have the same one.
func (n *node) sortItems() {
	if len(n.itemsByIndex) != len(n.items) {
		return
	}
	for position, index := range slices.Sorted(maps.Keys(n.itemsByIndex)) {
		n.items[position] = n.itemsByIndex[index]
	}
}
