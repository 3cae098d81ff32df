package rows

import (
	"regexp"
	"strings"

	"github.com/barge/barge/shared/protocol/endpoint"
)

// This file converts a conversation in a data set to `messages`. Its turns are
// OpenAI messages {role, content} or ShareGPT turns {from, value}.

// roleBySpeaker maps the lower-case speakers of both formats to OpenAI's roles.
var roleBySpeaker = map[string]string{
	"system": "system", "developer": "developer", "tool": "tool", "function": "function",
	"user": "user", "human": "user", "prompter": "user",
	"assistant": "assistant", "gpt": "assistant", "chatgpt": "assistant", "bard": "assistant", "bing": "assistant",
	"bot": "assistant", "model": "assistant", "ai": "assistant",
}

// findRole returns the OpenAI role of speaker, or "" if it is unknown.
func findRole(speaker []byte) string { return roleBySpeaker[strings.ToLower(string(speaker))] }

// messageFields are the fields of a message that APIs define, besides its role.
// Data sets add others, such as ratings and IP addresses.
var messageFields = map[string]bool{
	"content": true, "name": true, "tool_calls": true, "tool_call_id": true, "function_call": true, "refusal": true,
	"audio": true, "reasoning": true, "reasoning_content": true, "cache_control": true, "prefix": true, "phase": true,
}

// pythonConversation matches what pandas writes to CSV for a list of messages.
var pythonConversation = regexp.MustCompile(`(?s)^\s*\[\s*\{'(role|content|from|value)':.*\}\s*\]\s*$`)

func takesConversation(url string) bool { return url == endpoint.Chat || url == endpoint.Responses }

func isConversation(value []byte) bool { return hasOnlyElements(value, isTurn) }

func isTurn(value []byte) bool {
	if !isString(findMember(value, "role")) {
		return isString(findMember(value, "from")) && isString(findMember(value, "value"))
	}
	return findMember(value, "content") != nil || findMember(value, "tool_calls") != nil ||
		findMember(value, "function_call") != nil
}

// isMessageOrItem matches a chat message or an input item of the Responses API.
func isMessageOrItem(value []byte) bool {
	for field := range iterateMembers(value) {
		if field.is("role") || field.is("type") {
			return true
		}
	}
	return false
}

func startsWithMessage(array []byte) bool { return isMessageOrItem(array[1:]) }

// decodeConversationText returns the conversation that a JSON string holds as
// text, or nil.
func decodeConversationText(value []byte, maxDepth int) []byte {
	if !hasBracketPrefix(value) {
		return nil
	}
	text := trimSpace(unquote(value))
	if checkValue(text, maxDepth) != nil || !isConversation(text) {
		return nil
	}
	return text
}

// appendMessages appends a conversation as OpenAI messages. It omits fields that
// are not messageFields, and rejects a final assistant turn, which may be the
// reference answer, unless keepsExtraFields is true.
func appendMessages(dst, conversation []byte, keepsExtraFields bool) ([]byte, *fault) {
	var fields, message object
	delimiter := byte('[')
	endsWithAnswer := false
	for turn := range iterateElements(conversation) {
		if f := fields.load(turn); f != nil {
			return nil, f
		}
		roleField := "role"
		contentField := "content"
		if !isString(fields.get("role")) {
			roleField = "from"
			contentField = "value"
		}
		speaker := unquote(fields.get(roleField))
		role := findRole(speaker)
		if role == "" {
			return nil, newFault(CodeInvalidPrompt, "a turn of the conversation has %q %s; "+
				"change it to system, user, assistant or tool", roleField, quoteText(speaker))
		}
		endsWithAnswer = isAnswerTurn(turn, role)
		message = message[:0]
		for _, field := range fields {
			switch {
			case field.is(roleField):
				message = append(message, member{name: []byte("role"), value: appendQuoted(nil, role)})
			case field.is(contentField):
				message = append(message, member{name: []byte("content"), value: field.value})
			case field.is("role"), field.is("content"): // superseded by from and value
			case keepsExtraFields, messageFields[string(field.name)]:
				message = append(message, field)
			}
		}
		dst = appendObject(append(dst, delimiter), message)
		delimiter = ','
	}
	if endsWithAnswer && !keepsExtraFields {
		return nil, newFinalTurnFault()
	}
	return append(dst, ']'), nil
}

// isAnswerTurn reports whether turn, which has that role, is an assistant turn that is not marked as a prefix.
func isAnswerTurn(turn []byte, role string) bool {
	return role == "assistant" && string(findMember(turn, "prefix")) != "true"
}

func newFinalTurnFault() *fault {
	return newFault(CodeInvalidPrompt, "the conversation ends with an assistant turn, which may be the reference "+
		"answer; remove that turn, or send it with --send-extra-fields (in the API: send_extra_fields)")
}
