package rows

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"regexp"

	"github.com/barge/barge/shared/protocol/endpoint"
)

// buildDataPrompt returns the body field that holds the prompt of j.row, a row of
// a table or data set. Its value is nil if the row is skipped.
func (p *parser) buildDataPrompt() (member, *fault) {
	if p.usesFailedOutput() {
		return member{}, nil
	}
	b := p.builder
	url := p.resolveEndpoint()
	if b.template != nil {
		return p.fillPrompt(url)
	}
	value, f := p.row.findValue(b.promptColumn)
	switch {
	case f != nil:
		return member{}, f
	case value == nil && !p.Options.hasPromptOption():
		return member{}, newMissingColumnFault(b.promptColumn, p.row.listNames())
	case isBlank(value):
		return member{}, nil
	}
	if p.isJSONCell(value) {
		return member{}, newFault(CodeInvalidPrompt, "the column %s holds a JSON array or object that is not a "+
			"conversation; to send it as text, use --template %s (in the API: template)",
			quoteText(b.promptColumn), quoteText("{{"+b.promptColumn+"}}"))
	}
	if hasBracketPrefix(value) || !isString(value) {
		return p.convertPrompt(member{name: []byte(b.promptColumn), value: value}, url)
	}
	return b.buildPromptMember(url, value), nil
}

func (p *parser) fillPrompt(url string) (member, *fault) {
	b := p.builder
	t := b.template
	if b.mediaTemplate != nil && p.row.get(ContentColumn) == nil {
		t = b.mediaTemplate
	}
	if f := p.checkContentIsText(t); f != nil {
		return member{}, f
	}
	isEmpty, f := t.hasOnlyBlankValues(p.row)
	if isEmpty || f != nil {
		return member{}, f
	}
	if t.isSinglePlaceholder {
		name := t.columns[0]
		value, _ := p.row.findValue(name) // hasOnlyBlankValues has checked the name
		if isArray(value) || isObject(value) {
			return p.convertPrompt(member{name: []byte(name), value: value}, url)
		}
	}
	b.parts = b.parts[:0]
	b.prompt, f = t.fill(b.prompt[:0], p.row, p.Limits.RowBytes, p.attach)
	if f != nil {
		return member{}, f
	}
	if len(b.parts) > 0 {
		return b.buildPartsMember(url, b.prompt), nil
	}
	return b.buildPromptMember(url, b.prompt), nil
}

// convertPrompt turns a field that is the whole prompt into the body field for url.
func (p *parser) convertPrompt(field member, url string) (member, *fault) {
	b := p.builder
	value := field.value
	if hasBracketPrefix(value) {
		if pythonConversation.Match(unquote(value)) {
			return field, newFault(CodeInvalidPrompt, "%s holds a conversation in Python syntax; write it as JSON "+
				"(json.dumps), or export the data as JSONL", quoteText(field.name))
		}
		if decoded := decodeConversationText(value, p.Limits.Depth); decoded != nil {
			value = decoded
		}
	}
	switch {
	case isString(value):
		return b.buildPromptMember(url, value), nil
	case !isArray(value) && !isObject(value):
		b.prompt = append(appendText(append(b.prompt[:0], '"'), value), '"')
		return b.buildPromptMember(url, b.prompt), nil
	case isInputArray(value, url):
		return b.buildPromptMember(url, value), nil
	case !isConversation(value):
		return field, newFault(CodeInvalidPrompt, "%s holds a JSON array or object that is not a conversation or an "+
			"input of %s; to send it as JSON text, put it in a template with other text, such as --template %s "+
			"(in the API: template)", quoteText(field.name), url, quoteText(fmt.Sprintf("Data: {{%s}}", field.name)))
	case !takesConversation(url):
		return field, newFault(
			CodeInvalidPrompt,
			"%s holds a conversation, which %s does not take",
			quoteText(field.name),
			url,
		)
	}
	var f *fault
	b.messages, f = appendMessages(b.messages[:0], value, p.Options.SendExtraFields)
	if f != nil {
		return field, f
	}
	return member{name: fieldNames[getPromptField(url)], value: normalizeEscapes(b.messages)}, nil
}

// isInputArray reports whether value is an array that url takes as its input:
// texts, token ids, content parts or items.
func isInputArray(value []byte, url string) bool {
	isTokenArray := func(element []byte) bool { return hasOnlyElements(element, isNumber) }
	switch url {
	case endpoint.Embeddings, endpoint.Completions:
		return hasOnlyElements(value, isString) || isTokenArray(value) || hasOnlyElements(value, isTokenArray)
	case endpoint.Moderations:
		return hasOnlyElements(value, isString) || hasOnlyElements(value, matchMember("type"))
	case endpoint.Responses:
		return !isConversation(value) && hasOnlyElements(value, isMessageOrItem)
	}
	return false
}

// jsonCellStart excludes texts such as "[1]" and "{}", which are also prose.
var jsonCellStart = regexp.MustCompile(`^\s*(\[\s*["\[{]|\{\s*")`)

// isJSONCell reports whether value is a table cell whose text is a JSON array or object other than a conversation.
// Unlike a JSON string, a cell has no type that marks it as text. In a list of prompts, each line is text.
func (p *parser) isJSONCell(value []byte) bool {
	isList := len(p.row) == 1 && p.Options.PromptColumn == ""
	if !p.summary.Delimited || isList {
		return false
	}
	decoded := decodeJSONCell(value)
	return decoded != nil && !isConversation(decoded)
}

// decodeJSONCell returns the array or object that the JSON string value holds as text, or nil.
func decodeJSONCell(value []byte) []byte {
	if !hasBracketPrefix(value) {
		return nil
	}
	text := trimSpace(unquote(value))
	if !jsonCellStart.Match(text) || !jsontext.Value(text).IsValid(allowDuplicateNames) {
		return nil
	}
	return text
}

// hasBracketPrefix reports whether value is a JSON string whose text starts with
// a bracket or a brace, after any spaces.
func hasBracketPrefix(value []byte) bool {
	if !isString(value) {
		return false
	}
	first := bytes.TrimLeft(value[1:], " ")[0] // the closing quote, if nothing else
	return first == '[' || first == '{'
}

// isBlank reports whether a JSON value is absent, null, white space, or an empty
// array or object.
func isBlank(value []byte) bool {
	if isString(value) {
		if c := value[1]; c > '"' && c < 0x80 && c != '\\' {
			return false
		}
		return len(bytes.TrimSpace(unquote(value))) == 0
	}
	return value == nil || isNull(value) || (isArray(value) || isObject(value)) && len(trimSpace(value[1:])) == 1
}

// checkAnyRowIsSent rejects an input in which every row is skipped.
func (p *parser) checkAnyRowIsSent() {
	if p.summary.Rows == 0 || p.summary.SkippedRows < p.summary.Rows {
		return
	}
	promptColumns := p.builder.listPromptColumns()
	for _, name := range promptColumns {
		if p.Options.hasPromptOption() && !p.columns.contains(name) {
			p.addProblem(p.firstRowLine, newMissingColumnFault(name, p.columns.names))
			return
		}
	}
	if p.HasSiblings {
		return
	}
	cause := "is empty"
	if len(p.steps.statuses) > 0 {
		cause = "is empty, or barge_status is not succeeded,"
	}
	scope := "every row"
	if p.summary.Rows == p.Options.Limit {
		scope = fmt.Sprintf("every row within the limit of %d", p.Options.Limit)
	}
	p.addProblem(p.firstRowLine, newFault(CodeMissingPrompt, "nothing would be sent: the prompt (%s) %s in %s; "+
		"the columns are %s. Choose another with --prompt-column or --template (in the API: prompt_column, template)",
		quoteNames(promptColumns), cause, scope, quoteNames(p.columns.names)))
}
