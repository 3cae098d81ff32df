// Package promptcache finds the prefixes that a batch's rows share, and marks them for a provider's prompt cache.
//
// A prompt is a sequence of blocks, in the order in which a model reads them. A prefix ends at a boundary: the end of a
// block, or one of the positions at which a text may be split. A Prefix is a hash of everything before its boundary, so
// a request is never marked at a position that was computed for another.
package promptcache

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol/endpoint"
)

// minMediaBytes is the size of a text with as many tokens as a typical image, whose URL is much shorter.
const minMediaBytes = 4096

// contextMembers are the members of a request that a provider includes in the key of a cache entry.
var contextMembers = [...]string{
	"model", "tool_choice", "parallel_tool_calls", "thinking", "reasoning", "reasoning_effort", "output_config",
	"output_format", "response_format", "text", "verbosity", "speed", "service_tier", "inference_geo", "mcp_servers",
	"prompt_cache_key", "previous_response_id", "conversation",
}

var (
	mediaTypes = []string{"image", "document", "image_url", "file", "input_image", "input_file", "input_audio"}
	toolTypes  = []string{"tool_use", "tool_result", "search_result"} // Anthropic's
)

// blockKind says whether a prefix may end in a block, and how it is marked there.
type blockKind uint8

const (
	kindContext   blockKind = iota // no prefix ends in it
	kindAutomatic                  // it takes no marker, but OpenAI caches older models' prompts without one
	kindObject                     // it takes a marker as a member
	kindTextPart                   // an object with only a type and a text
	kindContent                    // a string that a list of text parts may replace
	kindInput                      // a string that a list with one user message may replace
)

// block is a part of a prompt.
type block struct {
	kind  blockKind
	value gjson.Result
	// text is the JSON of the block's text without its quotes, or "" if it is not split.
	text    string
	isMedia bool
}

// blockList collects the blocks of a request to endpoint.
type blockList struct {
	endpoint string
	blocks   []block
}

// listBlocks returns the blocks of a request body.
func listBlocks(endpointPath, body string) []block {
	var context [len(contextMembers)]string
	var tools, system, instructions, messages gjson.Result
	for name, value := range gjson.Parse(body).ForEach {
		switch name.Str {
		case "tools":
			tools = value
		case "system":
			system = value
		case "instructions", "prompt":
			instructions = value
		case "messages", "input":
			messages = value
		default:
			if index := slices.Index(contextMembers[:], name.Str); index >= 0 {
				context[index] = value.Raw
			}
		}
	}
	l := blockList{endpoint: endpointPath, blocks: make([]block, 0, 8)}
	l.addContext(strings.Join(context[:], ","))
	if endpointPath == endpoint.Messages {
		l.addAnthropicPreamble(body, tools, system)
	} else {
		l.blocks = append(l.blocks, block{kind: kindAutomatic, value: tools}, newTextBlock(kindAutomatic, instructions))
	}
	if messages.Type == gjson.String && endpointPath == endpoint.Responses {
		l.blocks = append(l.blocks, newTextBlock(kindInput, messages))
	} else if messages.IsArray() {
		for _, message := range messages.ForEach {
			l.addMessage(message)
		}
	}
	return l.blocks
}

func newTextBlock(kind blockKind, value gjson.Result) block {
	if value.Type != gjson.String || len(value.Raw) < len(`""`) {
		return block{kind: min(kind, kindAutomatic), value: value}
	}
	return block{kind: kind, value: value, text: value.Raw[1 : len(value.Raw)-1]}
}

func (l *blockList) addContext(raw string) {
	l.blocks = append(l.blocks, block{value: gjson.Result{Raw: raw}})
}

// addAnthropicPreamble adds what precedes the messages. An image anywhere in body changes their cache entries.
func (l *blockList) addAnthropicPreamble(body string, tools, system gjson.Result) {
	for _, tool := range tools.ForEach {
		if tool.IsObject() && !tool.Get("defer_loading").Bool() {
			l.blocks = append(l.blocks, block{kind: kindObject, value: tool})
		} else {
			l.addContext(tool.Raw)
		}
	}
	l.addContent(system)
	if strings.Contains(body, `"image"`) {
		l.addContext("image")
	}
}

func (l *blockList) addMessage(message gjson.Result) {
	var content gjson.Result
	takesMarkers := true
	for name, value := range message.ForEach {
		if name.Str == "content" {
			content = value
			continue
		}
		l.addContext(value.Raw)
		if name.Str == "role" {
			takesMarkers = value.Str != "function" && (value.Str != "assistant" || l.endpoint != endpoint.Responses)
		}
	}
	if takesMarkers {
		l.addContent(content)
	} else {
		l.addContext(content.Raw)
	}
}

func (l *blockList) addContent(content gjson.Result) {
	switch {
	case content.IsArray():
		for _, part := range content.ForEach {
			l.addPart(part)
		}
	case strings.TrimSpace(content.Str) != "":
		l.blocks = append(l.blocks, newTextBlock(kindContent, content))
	default:
		l.addContext(content.Raw)
	}
}

func (l *blockList) addPart(part gjson.Result) {
	var partType, text gjson.Result
	hasOtherMembers := false
	for name, value := range part.ForEach {
		switch name.Str {
		case "type":
			partType = value
		case "text":
			text = value
		default:
			hasOtherMembers = hasOtherMembers || value.Type != gjson.Null
		}
	}
	isText := partType.Str == getTextType(l.endpoint) && strings.TrimSpace(text.Str) != ""
	isMedia := slices.Contains(mediaTypes, partType.Str)
	switch {
	case isText && !hasOtherMembers:
		textPart := newTextBlock(kindTextPart, text)
		textPart.value = part
		l.blocks = append(l.blocks, textPart)
	case isText, isMedia, slices.Contains(toolTypes, partType.Str):
		l.blocks = append(l.blocks, block{kind: kindObject, value: part, isMedia: isMedia})
	default: // such as a thinking block, which takes no marker
		l.addContext(part.Raw)
	}
}

func getTextType(endpointPath string) string {
	if endpointPath == endpoint.Responses {
		return "input_text"
	}
	return "text"
}
