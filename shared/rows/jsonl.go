package rows

import (
	"bytes"
	"cmp"
	"slices"
)

// jsonlKind is the kind of rows in a JSONL file, as determined by its first non-empty object.
type jsonlKind int

const (
	kindUnknown jsonlKind = iota
	kindBatch
	kindShort
	kindDataSet
)

// jsonlState is what the earlier rows of a JSONL file or JSON array determine.
type jsonlState struct {
	kind      jsonlKind
	firstLine int // of the row that determined kind
}

func (p *parser) readJSONL() {
	var state jsonlState
	isVerbatim := !p.text.hasBOM && p.text.compression == nil
	lines := p.text.newLineReader('\n', p.Limits.RowBytes)
	for lines.next() {
		// Concatenated files have a BOM at each boundary.
		text, bom := bytes.CutPrefix(lines.text, []byte("\ufeff"))
		isVerbatim = isVerbatim && !bom
		text = trimSpace(text)
		if len(text) == 0 {
			lines.blankCount++
		} else if !p.readJSONRow(&state, text, lines.number, lines.offset) {
			break
		}
	}
	if f := lines.checkLimits(); f != nil {
		p.reject(lines.number, f)
	}
	p.summary.Verbatim = state.kind == kindBatch && isVerbatim && !p.linesLackModel && !p.Options.changesBodies() &&
		p.Options.Limit == 0
}

// readJSONRow converts and emits the row text, which starts on line. It reports whether to continue reading.
func (p *parser) readJSONRow(state *jsonlState, text []byte, line int, offset int64) bool {
	var unrepaired, generatedLine []byte
	f := p.loadRow(text)
	if f != nil && f.code == CodeInvalidJSON && state.kind != kindBatch {
		if repaired := p.loadRepairedRow(text); repaired != nil {
			unrepaired = text
			text = repaired
			f = nil
		}
	}
	if f == nil && state.kind == kindUnknown && len(p.row) > 0 {
		*state = jsonlState{kind: p.classifyRow(), firstLine: line}
		if state.kind == kindBatch && p.summary.Rows > 0 && len(p.problems) == 0 {
			p.reject(p.firstRowLine, newEmptyObjectFault())
		}
	}
	if unrepaired != nil {
		f = p.checkLostValues(unrepaired, state.kind)
	}
	if f == nil && p.Format == FormatAuto && state.kind != kindBatch && isObject(p.row.get("body")) &&
		looksLikeBatchLine(p.row) {
		p.reject(state.firstLine, newFatalFault(
			CodeInvalidRequest,
			"not a batch line, though line %d is; each needs a custom_id and a body, and a file holds one kind of row",
			line,
		))
	} else if f == nil {
		generatedLine, f = p.convertJSONRow(state.kind, text, line)
	}
	return p.finishRow(line, offset, generatedLine, f)
}

// loadRow checks that text is a JSON object, and loads its members into p.row.
func (p *parser) loadRow(text []byte) *fault {
	f := checkObject(text, p.Limits.Depth)
	if f == nil && !p.text.isUTF16 { // valid JSON is valid UTF-8
		return p.row.load(text)
	}
	if f != nil && p.summary.Rows == 0 && string(text) == "{" {
		return newFatalFault(
			CodeInvalidJSON,
			"this JSON is spread over several lines; a file holds an array of objects, or one whole object on each "+
				"line (jq -c . converts it)",
		)
	}
	if f != nil && bytes.Contains(text, []byte("}\r{")) {
		return newFatalFault(CodeInvalidJSON, "the lines end in CR alone; save the file with LF or CRLF line endings")
	}
	return cmp.Or(p.text.checkEncoding(text), f, p.row.load(text))
}

func (p *parser) classifyRow() jsonlKind {
	switch {
	case p.Format == FormatAuto && looksLikeBatchLine(p.row):
		return kindBatch
	case p.Options.hasPromptOption():
		return kindDataSet
	case p.Format != FormatAuto,
		slices.ContainsFunc(p.row, func(m member) bool { return isPromptField(m, p.resolveEndpoint()) }):
		return kindShort
	case len(p.listExtraFields(p.resolveEndpoint())) == 0: // a short row that lacks its prompt
		return kindShort
	}
	return kindDataSet
}

func (p *parser) convertJSONRow(kind jsonlKind, text []byte, line int) ([]byte, *fault) {
	switch {
	case p.Format == FormatAnthropic:
		return p.convertAnthropicRow(line)
	case kind == kindBatch:
		return p.convertBatchLine(text, line)
	case p.Format == FormatInline && kind == kindShort && p.row.get("body") != nil:
		return p.convertInlineBody(line)
	case kind == kindUnknown && p.Options.Model == "" && !p.isInspecting:
		return nil, newEmptyObjectFault()
	}
	if f := p.columns.add(p.row); f != nil || p.isInspecting && p.Format == FormatAuto {
		return nil, f
	}
	if kind == kindShort || len(p.row) == 0 {
		return p.convertShortRow(text, line)
	}
	if f := checkProviderFormat(p.row); f != nil && !p.Options.hasPromptOption() {
		return nil, f
	}
	return p.convertDataRow(text, line)
}

// checkProviderFormat names the format of a line from another provider's batch API.
func checkProviderFormat(row object) *fault {
	var provider, promptPath string
	switch {
	case findMember(row.get("request"), "contents") != nil:
		provider = "Gemini or Vertex AI"
		promptPath = "request.contents.0.parts.0.text"
	case isObject(row.get("modelInput")):
		provider = "Amazon Bedrock"
		promptPath = "modelInput.messages.0.content.0.text"
	default:
		return nil
	}
	return newFatalFault(CodeUnsupportedFile, "this is a batch file of %s; convert it to OpenAI batch lines, or send "+
		"only its prompts with a template such as --template '{{%s}}' (in the API: template)", provider, promptPath)
}

func newEmptyObjectFault() *fault { return newFault(CodeMissingPrompt, "the row is an empty object") }

// looksLikeBatchLine distinguishes a batch line, even an invalid one, from a row of a data set, which may also
// have a url or body column.
func looksLikeBatchLine(row object) bool {
	body := row.get("body")
	url := row.get("url")
	hasID := row.get("custom_id") != nil
	isRoute := bytes.HasPrefix(url, []byte(`"/v1/`)) || bytes.HasPrefix(url, []byte(`"\/v1\/`))
	if !isObject(body) {
		return hasID && (isRoute || len(row) == 1 || len(row) == 2 && body != nil && !isString(body) ||
			url == nil && string(row.get("method")) == `"POST"`)
	}
	if hasID || isRoute {
		return true
	}
	for m := range iterateMembers(body) {
		if m.is("model") || m.is("messages") {
			return true
		}
	}
	return false
}

// resolveEndpoint returns the endpoint of rows that have no url.
func (p *parser) resolveEndpoint() string {
	return cmp.Or(p.summary.Endpoint, p.Options.Endpoint, DefaultEndpoint)
}
