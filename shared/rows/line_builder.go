package rows

import (
	"cmp"
	"strconv"
)

// The options are repeated in every line, so the generated lines are limited to maxGrowth times Limits.FileBytes.
// That allows for each prompt to occur twice (in body and source), plus framingBytes for each line.
const (
	maxGrowth    = 3
	framingBytes = 256
)

// convertDataRow converts p.row, a row of a table or data set, to a batch line. Only the columns that the options
// select are sent.
func (p *parser) convertDataRow(source []byte, line int) ([]byte, *fault) {
	p.hasDataRows = true
	p.row.addPartitions(p.partitions)
	prompt, f := p.buildDataPrompt()
	id, idFault := p.registerRowID(line)
	if f = cmp.Or(f, idFault); f != nil {
		return nil, f
	}
	p.body = p.body[:0]
	if prompt.value != nil {
		p.body = append(p.body, prompt)
	}
	return p.buildLine(lineParts{id: id, source: source, isSkipped: prompt.value == nil}, line)
}

// registerRowID registers the id of p.row, or row-N if it has none, and returns it as raw JSON.
func (p *parser) registerRowID(line int) ([]byte, *fault) {
	id, f := p.row.findValue(cmp.Or(p.Options.IDColumn, "custom_id"))
	isImplicit := f == nil && id == nil
	if isImplicit {
		if p.Options.IDColumn != "" {
			return nil, newMissingColumnFault(p.Options.IDColumn, p.row.listNames())
		}
		id, f = p.row.findColumn("id")
	}
	if f != nil {
		return nil, f
	}
	if id == nil || isNull(id) || isString(id) && isBlank(id) {
		number := int64(p.RowsBefore + p.summary.Rows + 1)
		p.builder.id = append(p.builder.id[:0], `"row-`...)
		p.builder.id = append(strconv.AppendInt(p.builder.id, number, 10), '"')
		id = p.builder.id
	} else {
		id = p.addStepSuffix(id)
	}
	if f = p.registerID(id, line); f != nil && isImplicit {
		f.message += ` (ids come from the column "id"; rename it, or choose another with --id-column)`
	}
	return id, f
}

// lineParts are the parts of a batch line other than its body.
type lineParts struct {
	id, source  []byte // raw JSON; source may be nil
	checkSchema bool
	isSkipped   bool
}

// buildLine applies the options to p.body, and wraps it in a batch line.
func (p *parser) buildLine(parts lineParts, line int) ([]byte, *fault) {
	b := p.builder
	url := p.resolveEndpoint()
	id := parts.id
	source, f := p.addPartitionsToSource(parts.source)
	if f != nil {
		return nil, f
	}
	b.system = b.system[:0]
	if !parts.isSkipped {
		if f := b.fillSystem(p.row, p.Limits.RowBytes); f != nil {
			return nil, f
		}
	}
	if f := cmp.Or(p.registerEndpoint(url, line), b.applyOptions(&p.body, url), checkNoBackground(p.body)); f != nil {
		return nil, f
	}
	if parts.isSkipped && p.body.get("model") == nil && len(p.summary.Models) > 0 {
		// Every line is routed by its model, even one that makes no call.
		p.body.set("model", appendQuoted(nil, p.summary.Models[0].Name))
	}
	model, f := checkBody(p.body)
	if f != nil && f.code == CodeMissingModel && p.body.get("model") == nil {
		return nil, newMissingModelFault()
	}
	if f != nil {
		return nil, f
	}
	if isNumber(id) {
		b.id = appendQuoted(b.id[:0], id)
		id = b.id
	}
	b.line = appendObject(appendLineStart(b.line[:0], id, url, parts.isSkipped), p.body)
	if int64(len(b.line)) >= p.Limits.RowBytes || int64(len(source)) > p.Limits.RowBytes {
		return nil, newRowTooLargeFault(p.Limits.RowBytes)
	}
	p.generatedBytes += int64(len(b.line) + len(source) - framingBytes)
	if p.generatedBytes/maxGrowth > p.Limits.FileBytes {
		return nil, newFatalFault(
			CodeFileTooLarge,
			"the requests up to this line, including what the options add, exceed %d times the input limit of %s",
			maxGrowth,
			formatBytes(p.Limits.FileBytes),
		)
	}
	b.line = appendLineEnd(b.line, source, parts.checkSchema || b.schemaMembers != nil)
	if parts.isSkipped {
		p.summary.SkippedRows++
	}
	return b.line, p.registerModel(model, line)
}

func newMissingModelFault() *fault {
	return newFatalFault(CodeMissingModel, "no model is named; give one with --model (in the API: model)")
}
