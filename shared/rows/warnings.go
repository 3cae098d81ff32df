package rows

import (
	"bytes"
	"fmt"
	"slices"
)

// This file finds valid input that the user probably meant otherwise.

// settingColumns are the names of columns that look like settings of a request, which only short rows have.
var settingColumns = []string{
	"system", "system_prompt", "model", "temperature", "top_p", "max_tokens", "max_completion_tokens",
}

func (p *parser) warn(line int, format string, args ...any) {
	if p.Warn != nil {
		p.Warn(Problem{Line: line, Message: fmt.Sprintf(format, args...)})
	}
}

// warnOfUnusedColumns names the settingColumns of a table or data set that the options do not use.
func (p *parser) warnOfUnusedColumns() {
	usedPaths := append(p.builder.listUsedColumns(), p.Options.IDColumn)
	var unusedNames []string
	for _, name := range p.columns.names {
		isUsed := slices.ContainsFunc(usedPaths, func(path string) bool { return matchesPath([]byte(name), path) })
		isSetting := slices.ContainsFunc(
			settingColumns,
			func(other string) bool { return matchesColumn([]byte(name), other) },
		)
		if isSetting && !isUsed {
			unusedNames = append(unusedNames, name)
		}
	}
	if len(unusedNames) > 0 && p.hasDataRows {
		p.warn(0, "these columns are not sent: %s. --system '{{COLUMN}}' sends a system prompt; a model or a "+
			"parameter for each row needs JSONL rows with only a prompt and parameters", quoteNames(unusedNames))
	}
}

// warnOfJoinedRows names the first record of t whose lines would each be a whole row if its quotes were text.
func (p *parser) warnOfJoinedRows(t *table, reader *recordReader) {
	if !reader.spansLines || len(t.header) < 2 || t.hasJoinedRows {
		return
	}
	for line := range bytes.Lines(reader.raw) {
		isProse := t.separator != '\t' && bytes.Contains(line, []byte{t.separator, ' '})
		if isProse || bytes.Count(line, []byte{t.separator}) != len(t.header)-1 {
			return
		}
	}
	t.hasJoinedRows = true
	p.warn(reader.line, "a quote opens a cell here and joins %d lines, each of which looks like a row, into one row. "+
		`If they are rows, put the whole cell in quotes, and write each quote inside it as ""`,
		reader.lines.number-reader.line+1)
}
