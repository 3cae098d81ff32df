package stream

import (
	"github.com/tidwall/gjson"
)

// responsesAccumulator builds a response of OpenAI's Responses API, whose last event holds all of it.
type responsesAccumulator struct {
	*document
	isFinished bool
}

func (a *responsesAccumulator) addEvent(data gjson.Result) (isLast bool, err error) {
	switch data.Get("type").Str {
	case "response.output_item.done":
		// These items are the output if the last event omits it.
		output := a.ensureMember(a.root, "output")
		index := int64(len(output.items))
		if value := data.Get("output_index"); value.Exists() {
			index = value.Int()
		}
		a.set(a.ensureItem(output, index), data.Get("item").Raw)
	case "response.completed", "response.incomplete", "response.failed", "response.cancelled":
		a.setResponse(data.Get("response"))
		return true, nil
	}
	return false, nil
}

func (a *responsesAccumulator) setResponse(response gjson.Result) {
	doneItems := a.ensureMember(a.root, "output")
	doneItemsSize := a.size
	*a.document = *newDocument(a.maxBytes)
	a.updateMembers(a.root, response)
	a.isFinished = response.IsObject()
	if !doneItems.isEmpty() && a.root.members["output"].isEmpty() {
		doneItems.sortItems()
		*a.ensureMember(a.root, "output") = *doneItems
		a.size += doneItemsSize - len("output")
	}
}

func (a *responsesAccumulator) finish(bool) error {
	if !a.isFinished {
		return ErrEndedEarly
	}
	return nil
}
