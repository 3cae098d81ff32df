package rows

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	maxPlaceholders = 256
	// escapedBraces stands for two literal opening braces, as in Go and Jinja templates.
	escapedBraces = `{{"{{"}}`
)

var (
	// A column name may contain quotes and balanced braces, but cannot start with a brace.
	placeholderPattern = regexp.MustCompile(regexp.QuoteMeta(escapedBraces) +
		`|\{\{[ \t]*([^{}\s](?:[^{}\n]|\{[^{}\n]*\})*)\}\}`)
	// Doubled braces around JSON members are literal text.
	jsonMemberStart = regexp.MustCompile(`^"[^"]*"\s*:`)
)

// template is a parsed template: columns[i] is inserted between literals[i] and literals[i+1].
type template struct {
	literals [][]byte         // escaped for a JSON string
	columns  []string         // names or paths
	kinds    []attachmentKind // of each of columns
	// unparsed is the text outside placeholders and escapes, with NUL for each of those.
	unparsed string
	// isSinglePlaceholder is true if the template has one column and no other text.
	isSinglePlaceholder bool
}

// parseTemplate parses the value of the option optionName. It may name no column.
func parseTemplate(optionName, text string) (*template, *fault) {
	t := &template{}
	var literal, unparsed strings.Builder
	endLiteral := func() {
		t.literals = append(t.literals, appendText(nil, appendQuoted(nil, literal.String())))
		literal.Reset()
	}
	offset := 0
	for _, match := range placeholderPattern.FindAllStringSubmatchIndex(text, -1) {
		isEscape := match[2] < 0
		if !isEscape && jsonMemberStart.MatchString(text[match[2]:match[3]]) {
			continue
		}
		literal.WriteString(text[offset:match[0]])
		unparsed.WriteString(text[offset:match[0]] + "\x00")
		offset = match[1]
		if isEscape {
			literal.WriteString("{{")
			continue
		}
		t.addPlaceholder(strings.TrimSpace(text[match[2]:match[3]]))
		endLiteral()
	}
	if len(t.columns) > maxPlaceholders {
		return nil, newFault(CodeInvalidOption, "%s has more than %d placeholders", optionName, maxPlaceholders)
	}
	literal.WriteString(text[offset:])
	endLiteral()
	t.unparsed = unparsed.String() + text[offset:]
	t.isSinglePlaceholder = len(t.columns) == 1 && !t.hasAttachments() && strings.TrimSpace(t.unparsed) == "\x00"
	return t, nil
}

func (t *template) addPlaceholder(name string) {
	kind := noAttachment
	if match := attachmentPlaceholder.FindStringSubmatch(name); match != nil {
		kind = attachmentKind(strings.ToLower(match[1]))
		name = match[2]
	}
	t.columns = append(t.columns, name)
	t.kinds = append(t.kinds, kind)
}

func (t *template) hasAttachments() bool {
	return t != nil && slices.ContainsFunc(t.kinds, func(kind attachmentKind) bool { return kind != noAttachment })
}

// getColumns returns the columns of t, which may be nil.
func (t *template) getColumns() []string {
	if t == nil {
		return nil
	}
	return t.columns
}

func (t *template) usesColumn(name []byte) bool {
	return slices.ContainsFunc(t.getColumns(), func(column string) bool { return matchesPath(name, column) })
}

// insertsColumn is usesColumn without the attachments.
func (t *template) insertsColumn(name []byte) bool {
	for index, path := range t.getColumns() {
		if t.kinds[index] == noAttachment && matchesPath(name, path) {
			return true
		}
	}
	return false
}

// hasOnlyBlankValues reports whether every column of t is blank or absent in row.
func (t *template) hasOnlyBlankValues(row object) (bool, *fault) {
	for _, name := range t.columns {
		value, f := row.findValue(name)
		if f != nil || !isBlank(value) {
			return false, f
		}
	}
	return true, nil
}

// attachFunc handles the attachments that value names. It takes and returns the text that is not yet in a content
// part, as a JSON string without its closing quote.
type attachFunc func(text []byte, kind attachmentKind, value []byte) ([]byte, *fault)

// fill appends the text for row to the empty dst, as a JSON string. attach may be nil if t has no attachments.
func (t *template) fill(dst []byte, row object, limit int64, attach attachFunc) ([]byte, *fault) {
	dst = append(append(dst, '"'), t.literals[0]...)
	for i, name := range t.columns {
		value, f := row.findValue(name)
		if f != nil {
			return nil, f
		}
		if value == nil {
			if f = row.explainMissingPath(name); f != nil {
				return nil, f
			}
			f = t.explainMissingColumn(name, row.listNames())
			f.message += fmt.Sprintf(". In JSONL, %s: null sends the field as empty", quoteText(name))
			return nil, f
		}
		if t.kinds[i] == noAttachment {
			dst = appendText(dst, value)
		} else if dst, f = attach(dst, t.kinds[i], value); f != nil {
			return nil, f
		}
		dst = append(dst, t.literals[i+1]...)
		if int64(len(dst)) > limit {
			return nil, newRowTooLargeFault(limit)
		}
	}
	return append(dst, '"'), nil
}

// explainMissingColumn is newMissingColumnFault, with the brace escape as a remedy if name is a placeholder of t.
func (t *template) explainMissingColumn(name string, columns []string) *fault {
	f := newMissingColumnFault(name, columns)
	if slices.Contains(t.getColumns(), name) {
		f.message += ". If the braces are literal text, write the opening pair as " + escapedBraces
	}
	return f
}

// appendText appends a JSON value as the inside of a JSON string: a string as
// its text, null as nothing, and anything else as JSON.
func appendText(dst, value []byte) []byte {
	if isNull(value) {
		return dst
	}
	if !isString(value) {
		value = appendQuoted(nil, appendCompact(nil, value))
	}
	return append(dst, value[1:len(value)-1]...)
}

// checkPlaceholdersAreFilled rejects options in which a column's name is in braces
// but would be sent unfilled: a brace is missing, the name cannot be parsed, or
// the option is not a template.
func (p *parser) checkPlaceholdersAreFilled() {
	for _, t := range []*template{p.builder.template, p.builder.systemTemplate} {
		if t == nil {
			continue
		}
		if name := findBracedColumn(t.unparsed, p.columns.names); name != "" {
			p.addProblem(0, newFault(CodeInvalidOption, "the placeholder for the column %s would be sent unfilled; "+
				"it needs two braces on each side. If the name has a line break, an unpaired brace or the form of "+
				"JSON, rename the column", quoteText(name)))
			return
		}
	}
	if name := findBracedColumn(string(p.Options.Params), p.columns.names); name != "" {
		p.addProblem(0, newFault(CodeInvalidOption, "params has a placeholder for the column %s, which would be sent "+
			"unfilled; only template and system take placeholders", quoteText(name)))
	}
}

// findBracedColumn returns the first of columns that text has in braces, two of
// them on at least one side, or "". It ignores white space and letter case.
func findBracedColumn(text string, columns []string) string {
	normalize := func(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), "")) }
	text = strings.NewReplacer("{image:", "{", "{file:", "{").Replace(normalize(text))
	if !strings.Contains(text, "{{") && !strings.Contains(text, "}}") {
		return ""
	}
	for _, name := range columns {
		braced := "{" + normalize(name) + "}"
		if braced != "{}" && (strings.Contains(text, "{"+braced) || strings.Contains(text, braced+"}")) {
			return name
		}
	}
	return ""
}
