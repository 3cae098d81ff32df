package rows

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/barge/barge/shared/protocol/endpoint"
)

// convertShortRow converts p.row, which has messages or a prompt and request parameters, to a batch line.
func (p *parser) convertShortRow(source []byte, line int) ([]byte, *fault) {
	id, idFault := p.registerRowID(line)
	if f := cmp.Or(checkNames(p.row, "custom_id", "url"), idFault, p.registerRowURL(line)); f != nil {
		return nil, f
	}
	url := p.resolveEndpoint()
	promptCount := 0
	p.body = p.body[:0]
	for _, field := range p.row {
		switch {
		case isPromptField(field, url):
			if isBlank(field.value) {
				continue
			}
			prompt, f := p.convertShortPrompt(field, url)
			if f != nil {
				return nil, f
			}
			p.body = append(p.body, prompt)
			promptCount++
		case !p.isConsumed(field, url):
			p.body = append(p.body, field)
		}
	}
	if promptCount > 1 {
		return nil, newFault(CodeInvalidRequest, `the row has more than one of "messages", "prompt" and "input"`)
	}
	if f := p.checkExtraFields(url); f != nil {
		return nil, f
	}
	return p.buildLine(lineParts{id: id, source: source, isSkipped: promptCount == 0}, line)
}

func isPromptField(m member, url string) bool {
	return m.is("messages") || m.is("prompt") || m.is(getPromptField(url))
}

// registerRowURL checks the endpoint that a short row names. A data set may have a
// column "url" of its own.
func (p *parser) registerRowURL(line int) *fault {
	url := p.row.get("url")
	f := p.registerURL(url, line)
	if f != nil && f.code == CodeInvalidURL && !bytes.Contains(url, []byte("v1")) {
		f.message += `. If "url" is a column of a data set, ` + describePromptColumnRemedy(p.row, p.resolveEndpoint())
		f.isFatal = true
	}
	return f
}

// isConsumed reports whether Barge itself uses a short row's field, which is
// therefore not sent.
func (p *parser) isConsumed(field member, url string) bool {
	if field.is("url") || field.is("method") || matchesColumn(field.name, "custom_id") || matchesColumn(field.name, "id") {
		return true
	}
	if p.Options.IDColumn != "" && matchesColumn(field.name, p.Options.IDColumn) {
		return true
	}
	return p.builder.systemTemplate.usesColumn(field.name) && !isParameter(field, url)
}

// listExtraFields returns the fields of j.row that are not the prompt, consumed or
// request parameters.
func (p *parser) listExtraFields(url string) []string {
	var names []string
	for _, field := range p.row {
		if !isPromptField(field, url) && !isParameter(field, url) && !p.isConsumed(field, url) {
			names = append(names, string(field.name))
		}
	}
	return names
}

// checkExtraFields rejects a file's row that has fields other than request
// parameters. Inline rows were written as requests, so all their fields are sent.
func (p *parser) checkExtraFields(url string) *fault {
	isInline := p.Format != FormatAuto
	if p.Options.SendExtraFields && !isInline {
		return nil
	}
	hasPrompt := slices.ContainsFunc(p.row, func(field member) bool { return isPromptField(field, url) })
	if isInline && hasPrompt {
		return nil
	}
	names := p.listExtraFields(url)
	if len(names) == 0 {
		return nil
	}
	if isInline {
		return newFault(CodeMissingPrompt, `the row needs "messages" or "prompt"; it has %s`, quoteNames(names))
	}
	if f := checkNames(p.row, "model", "stream"); f != nil {
		return f
	}
	return newFatalFault(CodeExtraFields, "the row has fields that may be data, not request parameters of %s: %s. "+
		"To omit them, %s. To send them, add --send-extra-fields (in the API: prompt_column, send_extra_fields)",
		url, quoteNames(names), describePromptColumnRemedy(p.row, url))
}

func describePromptColumnRemedy(row object, url string) string {
	name := "NAME"
	index := slices.IndexFunc(row, func(field member) bool { return isPromptField(field, url) })
	if index >= 0 {
		name = string(row[index].name)
	}
	return "send only the prompt with --prompt-column " + name
}

// convertShortPrompt turns a short row's messages or prompt into the body field
// for url.
func (p *parser) convertShortPrompt(field member, url string) (member, *fault) {
	isMessages := field.is("messages")
	switch {
	case isMessages && !takesConversation(url):
		return field, newFault(CodeInvalidRequest, `%s takes a "prompt", not "messages"`, url)
	case isMessages && isArray(field.value) && startsWithMessage(field.value),
		field.is("input") && url == endpoint.Responses && isArray(field.value) && startsWithMessage(field.value):
		// It is already in the request's format, which the upstream validates.
		prompt := member{name: fieldNames[getPromptField(url)], value: normalizeEscapes(field.value)}
		return prompt, p.checkFinalTurn(field.value)
	case isMessages && !isArray(field.value) && decodeConversationText(field.value, p.Limits.Depth) == nil:
		return field, newFault(CodeInvalidRequest, "messages must be an array")
	case isNumber(field.value) || isBoolean(field.value):
		return field, newFault(CodeInvalidRequest, "%s must be a string", field.name)
	}
	return p.convertPrompt(field, url)
}

// checkFinalTurn rejects a file's row whose messages end with an assistant turn, as those of a fine-tuning file do,
// unless the row or the options show that the turn is meant to be sent.
func (p *parser) checkFinalTurn(messages []byte) *fault {
	const continueParam = "continue_final_message"
	continueValue := p.row.get(continueParam)
	if continueValue == nil {
		continueValue = p.builder.params.get(continueParam)
	}
	if p.Format != FormatAuto || p.Options.SendExtraFields || string(continueValue) == "true" {
		return nil
	}
	var lastTurn []byte
	for turn := range iterateElements(messages) {
		lastTurn = turn
	}
	if speaker := findMember(lastTurn, "role"); isString(speaker) && isAnswerTurn(lastTurn, findRole(unquote(speaker))) {
		return newFinalTurnFault()
	}
	return nil
}
