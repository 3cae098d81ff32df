package rows

import "slices"

// findHeaderlessLayout finds the separator and the column count of a file whose
// first line is data. requestedColumns are those that the prompt is made of.
func findHeaderlessLayout(t *decodedInput, requestedColumns []string) (layout, *fault) {
	lines := readSample(t, noSeparator)
	lines.dropSeparatorHint()
	if len(lines.records) == 0 {
		return layout{firstLine: 2, columnCount: 1}, nil
	}
	found := layout{firstLine: lines.records[0].line, columnCount: 1}
	// A request for a later column shows that the file is a table, even if it reads as prose.
	requiresTable := slices.ContainsFunc(requestedColumns, func(name string) bool {
		return !matchesColumn([]byte(name), "prompt") && !matchesColumn([]byte(name), formatColumnName(0))
	})
	requestsFirstColumn := slices.Contains(requestedColumns, formatColumnName(0))
	for _, s := range readSamples(t) {
		s.records = slices.DeleteFunc(s.records, func(r record) bool { return r.line < found.firstLine })
		isSplit := func(r record) bool { return len(r.cells) > 1 && (requiresTable || s.hasSeveralCells(r)) }
		if len(s.records) > 0 && s.mostRecordsBelowMatch(-1, isSplit) {
			found.separator = s.separator
			found.columnCount = len(s.records[0].cells)
			return found, nil
		}
		hasOtherWidth := func(r record) bool { return len(r.cells) < 2 || len(r.cells) != len(s.records[0].cells) }
		if requestsFirstColumn && len(s.records) > 1 && !slices.ContainsFunc(s.records, hasOtherWidth) {
			return found, newFatalFault(CodeAmbiguousInput, "column_1 could be the whole line, or its text before %q; "+
				`instead of --no-header, add a first line that names the columns, or says "prompt" for whole lines`,
				s.separator)
		}
	}
	found.padding = lines.detectPadding()
	return found, nil
}

// numberColumns gives t the columns column_1, column_2 and so on. A single column
// is the default prompt.
func (p *parser) numberColumns(t *table) *fault {
	t.isSpaced = true // there is no header, so convertTableRow decides for each row
	for index := range t.columnCount {
		name := formatColumnName(index)
		t.header = append(t.header, member{name: []byte(name), value: appendQuoted(nil, name)})
	}
	if t.columnCount == 1 && !p.Options.hasPromptOption() {
		p.builder.promptColumn = formatColumnName(0)
	}
	return p.registerHeader(t)
}

// dropSeparatorHint removes Excel's "sep=" line from the start of s.
func (s *sample) dropSeparatorHint() {
	if len(s.records) > 0 && separatorHintPattern.Match(s.records[0].cells[0].text) {
		s.records = s.records[1:]
	}
}
