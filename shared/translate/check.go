package translate

import (
	"bytes"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol"
)

// CheckServer returns the *FieldError that Request would have returned for row if target.Server
// had been the server that serverHeader identifies. That header is the only evidence that
// llama.cpp's /v1/messages has skipped a PDF.
func CheckServer(rowEndpoint string, row []byte, target Target, serverHeader string) error {
	if target.Dialect != protocol.Anthropic || target.Server != "" || serverHeader != ServerLlamaCpp {
		return nil
	}
	target.Server = ServerLlamaCpp
	_, _, err := Request(rowEndpoint, row, target)
	return err
}

// CheckResponse returns a *FieldError if the translated response to row shows that the upstream
// ignored a field. Ollama silently ignores tool_choice, and llama.cpp's /v1/messages a schema.
func CheckResponse(rowEndpoint string, row, response []byte) error {
	rowContains := func(word string) bool { return bytes.Contains(row, []byte(word)) }
	if !rowContains("tool") && !rowContains("json_schema") {
		return nil
	}
	switch dialect := protocol.DialectOf(rowEndpoint); dialect {
	case protocol.Anthropic:
		return checkAnthropicResponse(row, response)
	case protocol.OpenAI:
		return checkOpenAIResponse(row, response)
	default:
		return fmt.Errorf("dialect %q has no response check", dialect)
	}
}

func checkAnthropicResponse(row, response []byte) error {
	var r reader
	choice := r.readAnthropicChoice(gjson.GetBytes(row, "tool_choice"))
	isFinished := gjson.GetBytes(response, "stop_reason").Str == "end_turn"
	calledTools := gjson.GetBytes(response, `content.#(type=="tool_use")#.name`).Array()
	return checkToolCalls(choice, calledTools, isFinished, "tool_choice.disable_parallel_tool_use")
}

func checkOpenAIResponse(row, response []byte) error {
	firstChoice := gjson.GetBytes(response, "choices.0")
	isFinished := firstChoice.Get("finish_reason").Str == "stop"
	var r reader
	choice := r.readOpenAIChoice(gjson.GetBytes(row, "tool_choice"), gjson.GetBytes(row, "parallel_tool_calls"))
	calledTools := firstChoice.Get("message.tool_calls.#.function.name").Array()
	err := checkToolCalls(choice, calledTools, isFinished, "parallel_tool_calls")
	if err == nil && isFinished && gjson.GetBytes(row, "response_format.type").Str == "json_schema" &&
		!protocol.IsJSON([]byte(firstChoice.Get("message.content").Str)) {
		return ErrSchemaIgnored
	}
	return err
}

// ErrSchemaIgnored is the error of CheckResponse if its only finding is text that is not JSON.
var ErrSchemaIgnored error = &FieldError{
	Field: "response_format", Message: ignoredFieldPrefix + "returned text that is not JSON",
}

const ignoredFieldPrefix = "the upstream ignored it and "

func checkToolCalls(choice toolChoice, calledTools []value, isFinishedWithText bool, parallelField string) error {
	if choice.isForced() && isFinishedWithText {
		return &FieldError{Field: "tool_choice", Message: ignoredFieldPrefix + "called no tool"}
	}
	if choice.isSingleCall && len(calledTools) > 1 {
		return &FieldError{Field: parallelField, Message: ignoredFieldPrefix + "made several calls"}
	}
	for _, name := range calledTools {
		if !choice.allowsTool(name.Str) {
			return &FieldError{Field: "tool_choice", Message: ignoredFieldPrefix + "called " + protocol.Truncate(name.Raw)}
		}
	}
	return nil
}
