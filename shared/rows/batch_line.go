package rows

import (
	"bytes"
	"cmp"
)

// convertBatchLine validates p.row as a line of an OpenAI batch file. It returns text unchanged unless the options
// add to the body.
func (p *parser) convertBatchLine(text []byte, line int) ([]byte, *fault) {
	if p.Options.hasColumnOptions() {
		return nil, newFatalFault(
			CodeInvalidOption,
			"this is a file of batch lines, which has no columns: leave out the prompt column, id column and template",
		)
	}
	if columns := p.builder.systemTemplate.getColumns(); len(columns) > 0 {
		return nil, newFatalFault(CodeInvalidOption, "system has a placeholder for %s, but batch lines have no columns; "+
			"if the braces are literal text, write the opening pair as %s", quoteText(columns[0]), escapedBraces)
	}
	id := p.row.get("custom_id")
	if f := cmp.Or(checkNames(p.row, "custom_id", "url", "body"), p.registerID(id, line), p.loadBody(line)); f != nil {
		return nil, f
	}
	if f := cmp.Or(p.fillModel(), p.loadTableMember()); f != nil {
		return nil, f
	}
	if p.linesLackModel && p.isInspecting {
		return nil, cmp.Or(checkNames(p.body, "model", "stream"), checkNoStream(p.body), checkNoBackground(p.body))
	}
	model, f := checkBody(p.body)
	f = cmp.Or(f, checkNoBackground(p.body))
	if f != nil {
		return nil, f
	}
	if p.Options.Model != "" && len(p.Options.Models) == 0 && string(model) != p.Options.Model {
		return nil, newFatalFault(
			CodeInvalidOption,
			"body.model is %s, not %s; batch lines name their own model, so leave that option out",
			quoteText(model),
			quoteText(p.Options.Model),
		)
	}
	// A line that Barge generated retains its source columns and its schema check.
	source := p.row.get(sourceMember)
	if !isObject(source) {
		source = nil
	}
	checked := string(p.row.get(checkMember)) == "true"
	isSkipped := p.row.get(bodyMember) == nil
	if source != nil {
		if f := cmp.Or(p.row.load(source), p.columns.add(p.row)); f != nil {
			return nil, f
		}
	}
	if p.linesLackModel || p.Options.changesBodies() {
		return p.buildLine(lineParts{id: id, source: source, checkSchema: checked, isSkipped: isSkipped}, line)
	}
	if isSkipped {
		p.summary.SkippedRows++
	}
	return text, p.registerModel(model, line)
}

// fillModel gives p.body the model of the options, if the first line names none, as in Mistral's batch files. An upload
// of such a file is valid, since the model may come with the create request.
func (p *parser) fillModel() *fault {
	lacksModel := p.body.get("model") == nil
	if p.summary.Rows == 0 {
		p.linesLackModel = lacksModel
	}
	switch {
	case !p.linesLackModel:
	case !lacksModel:
		p.reject(p.firstRowLine, newFatalFault(CodeMissingModel, "body.model is missing, though later lines have it"))
	case p.builder.model != nil:
		p.builder.setDefaultModel(&p.body)
	case !p.isInspecting:
		return newFatalFault(CodeMissingModel, "body.model is missing; name it in each line, or give one with --model "+
			"(in the API: model)")
	}
	return nil
}

// convertInlineBody converts an inline row that has a complete request body to a batch line.
func (p *parser) convertInlineBody(line int) ([]byte, *fault) {
	if f := cmp.Or(checkNames(p.row, "custom_id", "url", "body"), p.loadBody(line)); f != nil {
		return nil, f
	}
	for _, m := range p.row {
		if !m.is("custom_id") && !m.is("method") && !m.is("url") && !m.is("body") && !m.is(p.Options.IDColumn) {
			return nil, newFault(
				CodeInvalidRequest,
				"%s is beside the body, where it would have no effect; move it inside",
				quoteText(m.name),
			)
		}
	}
	id, f := p.registerRowID(line)
	if f != nil {
		return nil, f
	}
	return p.buildLine(lineParts{id: id}, line)
}

// loadBody validates the method and url of p.row, and loads its body into p.body.
func (p *parser) loadBody(line int) *fault {
	if method := p.row.get("method"); method != nil && !bytes.EqualFold(method, []byte(`"POST"`)) {
		return newFault(CodeInvalidRequest, `method must be "POST"`)
	}
	if f := p.registerURL(p.row.get("url"), line); f != nil {
		return f
	}
	body := p.row.get("body")
	if body == nil && p.Format == FormatAuto && isObject(p.row.get(sourceMember)) {
		body = p.row.get(skippedMember)
	}
	if body == nil && p.row.get(skippedMember) != nil {
		return newFault(CodeInvalidRequest, "body is missing, since the row was skipped; remove the line")
	}
	if body == nil {
		return newFault(CodeInvalidRequest, "body is missing")
	}
	if !isObject(body) {
		return newFault(CodeInvalidRequest, "body must be a JSON object")
	}
	return p.body.load(body)
}
