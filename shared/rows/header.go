package rows

import (
	"bytes"
	"fmt"
	"slices"
)

// formatColumnName names the column at index when no header does.
func formatColumnName(index int) string { return fmt.Sprintf("column_%d", index+1) }

func (p *parser) readHeader(t *table, r *record) *fault {
	t.isSpaced = r.isSpaced()
	t.isResultTable = r.isResultHeader()
	nameCounts := map[string]int{}
	for i, c := range r.cells[:r.width()] {
		name := string(bytes.TrimSpace(t.decodeCell(c.text)))
		if name == "" {
			name = formatColumnName(i)
		}
		if nameCounts[name] > 0 && !p.isInspecting && p.usesColumn(c.text, r) {
			return newAmbiguousColumnFault(name)
		}
		t.addColumn(name, nameCounts)
	}
	return p.registerHeader(t)
}

// addColumn appends name to the header, with a numeric suffix if nameCounts shows that it is a repetition.
func (t *table) addColumn(name string, nameCounts map[string]int) {
	for base := name; nameCounts[name] > 0; {
		nameCounts[base]++
		name = fmt.Sprintf("%s_%d", base, nameCounts[base])
	}
	nameCounts[name] = 1
	t.header = append(t.header, member{name: []byte(name), value: appendQuoted(nil, name)})
}

// registerHeader records the columns of t, and checks that they include those that the options name.
func (p *parser) registerHeader(t *table) *fault {
	if f := p.columns.add(t.header); f != nil || p.isInspecting {
		return f
	}
	requiredColumns := p.builder.listUsedColumns()
	if p.Options.IDColumn != "" {
		requiredColumns = append(requiredColumns, p.Options.IDColumn)
	}
	columns := slices.Clone(t.header)
	columns.addPartitions(p.partitions)
	for _, name := range requiredColumns {
		if value, _, f := columns.findRoot(name); f != nil {
			return f
		} else if value == nil {
			f = p.builder.systemTemplate.explainMissingColumn(name, p.columns.names)
			f.message += t.describeHeaderRemedy(name)
			f.isFatal = true
			return f
		}
	}
	return nil
}

func (p *parser) usesColumn(name []byte, header *record) bool {
	id := p.Options.IDColumn
	if id == "" && header.hasColumn("custom_id") {
		id = "custom_id"
	} else if id == "" {
		id = "id"
	}
	return matchesColumn(name, id) || p.builder.systemTemplate.usesColumn(name) ||
		slices.ContainsFunc(
			p.builder.listPromptColumns(),
			func(requested string) bool { return matchesPath(name, requested) },
		)
}

// isRepeatedHeader reports whether r equals the header, as it does at each boundary of concatenated files.
func (t *table) isRepeatedHeader(r *record) bool {
	if t.headerLine == 0 || len(t.header) < 2 {
		return false
	}
	return slices.EqualFunc(r.cells[:r.width()], t.header, func(c cell, column member) bool {
		return bytes.Equal(bytes.TrimSpace(t.decodeCell(bytes.TrimPrefix(c.text, []byte("\ufeff")))), column.name)
	})
}

// isHeaderUnderline reports whether r is the delimiter row of a Markdown table.
func (t *table) isHeaderUnderline(r *record) bool {
	return t.separator == '|' && t.headerLine > 0 && r.line == t.headerLine+1 &&
		!slices.ContainsFunc(r.cells, func(c cell) bool { return !c.isBlank() && !underlinePattern.Match(c.text) })
}

// describeHeaderRemedy returns the remedy for the case that the line without missingColumn is not a header.
func (t *table) describeHeaderRemedy(missingColumn string) string {
	const noHeader = "add --no-header (in the API: no_header)"
	switch {
	case !t.isHeaderGuessed:
		return ""
	case len(t.header) == 1:
		return fmt.Sprintf(". If %s is a title, remove it; if it is a prompt, %s", quoteText(t.header[0].name), noHeader)
	case missingColumn == "prompt":
		return ". If this line is data, " + noHeader +
			`. If each line is one whole prompt, add a first line that says "prompt"`
	}
	return ". If this line is data, " + noHeader
}
