package rows

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"

	"github.com/barge/barge/shared/protocol/endpoint"
)

// requestBuilder builds request bodies from rows and options. Its JSON fields are nil
// when the option was not given.
type requestBuilder struct {
	promptColumn   string
	template       *template
	mediaTemplate  *template // replaces template for the row of an image or a PDF; see Options.EachFile
	model          []byte
	systemTemplate *template
	params         object
	schemaMembers  []byte // the members that request Options.Schema

	// Buffers that are reused for each row.
	id, prompt, parts, system, messages, withSystem, responseFormat, line []byte
}

// buildPromptMember returns the body member in which the endpoint url expects prompt, which is raw JSON.
func (b *requestBuilder) buildPromptMember(url string, prompt []byte) member {
	prompt = normalizeEscapes(prompt)
	if url == endpoint.Chat {
		b.messages = append(append(append(b.messages[:0], `[{"role":"user","content":`...), prompt...), "}]"...)
		prompt = b.messages
	}
	return member{name: fieldNames[getPromptField(url)], value: prompt}
}

// normalizeEscapes removes optional JSON escapes, so that a prompt's request hash does not depend on the program
// that exported it.
func normalizeEscapes(value []byte) []byte {
	if bytes.IndexByte(value, '\\') < 0 || !bytes.Contains(value, []byte(`\u`)) && !bytes.Contains(value, []byte(`\/`)) {
		return value
	}
	plain, _ := jsontext.AppendFormat(nil, value, allowDuplicateNames) // validated before
	return plain
}

var fieldNames = map[string][]byte{
	"messages": []byte("messages"), "prompt": []byte("prompt"), "input": []byte("input"), "model": []byte("model"),
	"query": []byte("query"), "text_1": []byte("text_1"),
}

func (b *requestBuilder) setDefaultModel(body *object) {
	body.remove("model") // it may be null
	*body = slices.Insert(*body, 0, member{name: fieldNames["model"], value: b.model})
}

// applyOptions adds the model, parameters, system prompt and schema of the options to body.
func (b *requestBuilder) applyOptions(body *object, url string) *fault {
	if b.model != nil && body.get("model") == nil {
		b.setDefaultModel(body)
	}
	if b.params.get(getPromptField(url)) != nil {
		return newFatalFault(CodeInvalidOption, "params cannot set %q, which comes from each row", getPromptField(url))
	}
	rowFields := *body
	for _, param := range b.params {
		if !slices.ContainsFunc(rowFields, func(o member) bool { return bytes.Equal(o.name, param.name) }) {
			*body = append(*body, param)
		}
	}
	if len(b.system) > 0 {
		if f := b.addSystem(body, url); f != nil {
			return f
		}
	}
	if b.schemaMembers != nil {
		return b.addResponseFormat(body, url)
	}
	return nil
}

// fillSystem sets b.system to the system prompt for row, unless that is blank.
func (b *requestBuilder) fillSystem(row object, maxBytes int64) *fault {
	if b.systemTemplate == nil {
		return nil
	}
	var f *fault
	b.system, f = b.systemTemplate.fill(b.system[:0], row, maxBytes, nil)
	if f == nil && len(b.systemTemplate.columns) > 0 && isBlank(b.system) {
		b.system = b.system[:0]
	}
	return f
}

func (b *requestBuilder) addSystem(body *object, url string) *fault {
	switch url {
	case endpoint.Chat:
		messages := body.get("messages")
		if !isArray(messages) {
			return newFault(CodeMissingPrompt, "there are no messages to put the system prompt before")
		}
		if rest := trimSpace(messages[1:]); !startsWithSystem(rest) {
			b.withSystem = append(append(append(b.withSystem[:0], `[{"role":"system","content":`...), b.system...), '}')
			if rest[0] != ']' {
				b.withSystem = append(b.withSystem, ',')
			}
			b.withSystem = append(b.withSystem, rest...)
			body.set("messages", b.withSystem)
		}
	case endpoint.Responses:
		if body.get("instructions") == nil {
			body.set("instructions", b.system)
		}
	default:
		return newFatalFault(CodeInvalidOption, "%s takes no system prompt", url)
	}
	return nil
}

func startsWithSystem(messages []byte) bool {
	for m := range iterateMembers(messages) {
		if m.is("role") {
			return string(m.value) == `"system"` || string(m.value) == `"developer"`
		}
	}
	return false
}

func (b *requestBuilder) addResponseFormat(body *object, url string) *fault {
	switch url {
	case endpoint.Chat:
		if body.get("response_format") != nil {
			return newFault(CodeInvalidOption, "the request has a response_format of its own, so it cannot take the schema")
		}
		b.responseFormat = append(b.responseFormat[:0], `{"type":"json_schema","json_schema":{`...)
		b.responseFormat = append(append(b.responseFormat, b.schemaMembers...), "}}"...)
		body.set("response_format", b.responseFormat)
	case endpoint.Responses:
		b.responseFormat = append(
			append(append(b.responseFormat[:0], `{"format":{"type":"json_schema",`...), b.schemaMembers...),
			'}',
		)
		for other := range iterateMembers(body.get("text")) {
			if other.is("format") {
				return newFault(CodeInvalidOption, "the request has a text.format of its own, so it cannot take the schema")
			}
			b.responseFormat = appendMember(append(b.responseFormat, ','), other)
		}
		b.responseFormat = append(b.responseFormat, '}')
		body.set("text", b.responseFormat)
	default:
		return newFatalFault(CodeInvalidOption, "%s takes no schema", url)
	}
	return nil
}

// listPromptColumns returns the columns from which the prompt is built.
func (b *requestBuilder) listPromptColumns() []string {
	if b.template != nil {
		return b.template.columns
	}
	return []string{b.promptColumn}
}

// listUsedColumns returns the columns from which the prompt and the system prompt are built.
func (b *requestBuilder) listUsedColumns() []string {
	return slices.Concat(b.listPromptColumns(), b.systemTemplate.getColumns())
}

// hasExplicitColumns reports whether the options name a prompt column other than "prompt".
func (b *requestBuilder) hasExplicitColumns() bool {
	return slices.ContainsFunc(
		b.listPromptColumns(),
		func(name string) bool { return !matchesColumn([]byte(name), "prompt") },
	)
}

// UsesColumn reports whether the prompt or the system prompt is built from the column. o must be valid.
func (o Options) UsesColumn(name string) bool {
	builder, f := newRequestBuilder(o, Limits{}.withDefaults())
	return f == nil &&
		slices.ContainsFunc(builder.listUsedColumns(), func(path string) bool { return matchesPath([]byte(name), path) })
}
