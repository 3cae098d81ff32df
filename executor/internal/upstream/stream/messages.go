package stream

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol"
)

// partialInputName is the member of a delta, and of a block until the stream ends, that holds a tool's input as text.
const partialInputName = "partial_json"

// messagesAccumulator builds a response of Anthropic's Messages API.
type messagesAccumulator struct {
	*document
	hasStarted bool
}

func (a *messagesAccumulator) addEvent(data gjson.Result) (isLast bool, err error) {
	switch data.Get("type").Str {
	case "message_start":
		if a.hasStarted { // a gateway has restarted the call
			*a.document = *newDocument(a.maxBytes)
		}
		a.hasStarted = true
		a.updateMessage(data.Get("message"))
	case "content_block_start":
		a.startBlock(data.Get("index").Int(), data.Get("content_block"))
	case "content_block_delta":
		block := a.ensureMember(a.root, "content").itemsByIndex[data.Get("index").Int()]
		if block == nil {
			return false, fmt.Errorf("%w: a content block has a delta but no start", ErrMalformed)
		}
		a.addBlockDelta(block, data.Get("delta"))
	case "message_delta":
		for name, value := range data.ForEach {
			if name.Str == "delta" {
				a.updateMessage(value)
			} else if name.Str != "type" {
				a.updateMessageMember(name.Str, value)
			}
		}
	case "message_stop":
		return true, nil
	}
	return false, nil
}

func (a *messagesAccumulator) updateMessage(message gjson.Result) {
	for name, value := range message.ForEach {
		a.updateMessageMember(name.Str, value)
	}
}

func (a *messagesAccumulator) updateMessageMember(name string, value gjson.Result) {
	member := a.ensureMember(a.root, name)
	switch name {
	case "usage": // each count is a total so far, and an event omits those that it does not change
		a.updateMembers(member, value)
	case "content":
		a.convert(member, kindList)
		for index, block := range value.ForEach {
			a.startBlock(index.Int(), block)
		}
	default:
		a.update(member, value)
	}
}

func (a *messagesAccumulator) startBlock(index int64, start gjson.Result) {
	block := a.addItem(a.ensureMember(a.root, "content"), index)
	for name, value := range start.ForEach {
		member := a.ensureMember(block, name.Str)
		if value.Type == gjson.String {
			a.appendText(member, value)
		} else {
			a.appendArray(member, value)
		}
	}
}

// addBlockDelta appends each member of delta to the block's member of that name, so it handles unknown types too.
func (a *messagesAccumulator) addBlockDelta(block *node, delta gjson.Result) {
	for name, value := range delta.ForEach {
		switch {
		case name.Str == "type":
		case name.Str == "citation":
			a.appendRawItems(a.ensureMember(block, "citations"), value.Raw)
		case value.Type == gjson.String:
			a.appendText(a.ensureMember(block, name.Str), value)
		default:
			a.appendArray(a.ensureMember(block, name.Str), value)
		}
	}
}

func (a *messagesAccumulator) finish(hasEndMarker bool) error {
	stopReason := a.root.members["stop_reason"].parse().Str
	if !hasEndMarker || !a.hasStarted || stopReason == "" {
		return ErrEndedEarly
	}
	content := a.ensureMember(a.root, "content")
	a.convert(content, kindList)
	content.sortItems()
	isFinished := protocol.ClassifyFinishReason(stopReason) == protocol.FinishStop
	for _, block := range content.items {
		input := block.members[partialInputName].parse().Str
		delete(block.members, partialInputName)
		if input == "" {
			continue
		}
		parsedInput := protocol.ParseContainer(input)
		if parsedInput.Exists() {
			a.size -= len(input) // it is no longer held as text
			a.set(a.ensureMember(block, "input"), parsedInput.Raw)
		} else if isFinished { // at a token limit, the block keeps the empty input of its start
			return fmt.Errorf("%w: the input of a tool call is not JSON", ErrMalformed)
		}
	}
	return nil
}
