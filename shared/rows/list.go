package rows

import (
	"bytes"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"
)

// This file detects the layout of a one-column file. Any of its lines could be a prompt, so a line that may be a
// title rejects the file rather than being sent or dropped.

const (
	maxListTitles      = 5
	promptHeaderRemedy = `or add a first line that says "prompt"`
)

var (
	// commonHeaderPattern matches the usual headers of a one-column file, other than "prompt".
	commonHeaderPattern = regexp.MustCompile(
		`(?i)^\s*(prompts|text|questions?|inputs?|query|messages?|instructions?|content|body)\s*$`,
	)
	// separatorHintPattern matches the line with which Excel declares the separator.
	separatorHintPattern = regexp.MustCompile(`(?i)^sep=.$`)
	commentPattern       = regexp.MustCompile(`^\s*#`)
	// underlinePattern matches the Markdown line below a heading or a table header.
	underlinePattern = regexp.MustCompile(`^\s*:?[-=]{3,}:?\s*$`)
	// A match of headingPattern is sufficient to identify a title; titleWordPattern needs a second indication.
	headingPattern   = regexp.MustCompile(`(?i)\bprompts\b|:\s*$`)
	titleWordPattern = regexp.MustCompile(`(?i)\b(questions|report|export(ed)?|sheet ?\d*|batch|20\d\d)\b`)
)

// findListLayout returns the layout of a one-column file. headerIndex is the record that equals the requested
// column name, or -1.
func (s sample) findListLayout(headerIndex int, hasExplicitColumns bool) (layout, *fault) {
	if headerIndex < 0 || headerIndex > maxListTitles && !hasExplicitColumns {
		return s.inferListLayout()
	}
	found := layout{headerLine: s.records[headerIndex].line}
	hasTitle := slices.ContainsFunc(
		s.records[:headerIndex],
		func(r record) bool { return bytes.ContainsAny(r.cells[0].text, " =") },
	)
	if hasExplicitColumns || hasTitle && headerIndex <= 3 || s.hasGapAbove(headerIndex) {
		return found, nil
	}
	return found, newFatalFault(
		CodeInvalidCSV,
		"this may be a header under a title, or one of the prompts; remove the lines above it, "+promptHeaderRemedy,
	)
}

func (s sample) inferListLayout() (layout, *fault) {
	s.dropSeparatorHint()
	if len(s.records) == 0 {
		return layout{firstLine: 2}, nil
	}
	found := layout{firstLine: s.records[0].line, padding: s.detectPadding()}
	for _, r := range s.records {
		r.cells[0].text = found.trimPadding(r.cells[0])
	}
	first := s.records[0].cells[0].text
	titleCount := s.countTitleRecords()
	headers := []int{0, titleCount}
	if bytes.Contains(first, []byte(" ")) && !endsSentence(first) {
		headers = append(headers, 1)
	}
	for _, index := range headers {
		if index < len(s.records)-1 && commonHeaderPattern.Match(s.records[index].cells[0].text) {
			return layout{headerLine: s.records[index].line, isHeaderGuessed: true}, nil
		}
	}
	switch {
	case len(s.records) < 2,
		// readDelimited rejects JSON among text.
		s.hasMatchingLine(func(text []byte) bool { return bytes.HasPrefix(text, []byte(`{"`)) }):
	case !s.hasMatchingLine(func(text []byte) bool { return text[0] != ',' && text[0] != ';' }):
		return found, newFatalFault(
			CodeInvalidCSV,
			"every line starts with an empty cell; move the prompts to the first column, "+promptHeaderRemedy,
		)
	case s.startsWithTitle(titleCount):
		return found, newTitleFault(first)
	case s.startsWithColumnName():
		return layout{headerLine: s.records[0].line, isHeaderGuessed: true}, nil
	case s.startsWithLabel():
		return found, newTitleFault(first)
	}
	return found, nil
}

func newTitleFault(title []byte) *fault {
	return newFatalFault(
		CodeInvalidCSV,
		"%s may be a title, or one of the prompts; remove it, or send it with --no-header. "+
			"If it is a header, give it as --prompt-column (in the API: no_header, prompt_column)",
		quoteText(title),
	)
}

func (s sample) hasMatchingLine(matches func(text []byte) bool) bool {
	return slices.ContainsFunc(
		s.records,
		func(r record) bool { return len(r.cells[0].text) > 0 && matches(r.cells[0].text) },
	)
}

// detectPadding returns the empty cells that a spreadsheet has appended to every line.
func (s sample) detectPadding() (padding []byte) {
	afterSentence := false
	for _, r := range s.records {
		text := r.cells[0].text
		if r.cells[0].isQuoted { // recordReader has skipped its padding
			continue
		}
		prompt := bytes.TrimRight(text, ",;\t")
		if len(prompt) == len(text) || padding != nil && !bytes.Equal(padding, text[len(prompt):]) {
			return nil
		}
		padding = text[len(prompt):]
		afterSentence = afterSentence || endsSentence(prompt)
	}
	if len(s.records) < 2 || string(padding) == ";" && !afterSentence { // source code also ends its lines in ";"
		return nil
	}
	return padding
}

func (l layout) trimPadding(c cell) []byte {
	if c.isQuoted {
		return c.text
	}
	return bytes.TrimSuffix(c.text, l.padding)
}

// hasGapAbove reports whether an empty row separates the record at index from the previous one.
func (s sample) hasGapAbove(index int) bool {
	above := s.records[index-1]
	return above.line+bytes.Count(above.cells[0].text, []byte("\n")) < s.records[index].line-1
}

// countTitleRecords returns the number of records above the first empty row. It returns 0 if that exceeds
// maxListTitles, or if empty rows are also frequent below.
func (s sample) countTitleRecords() int {
	titleCount := 0
	gapCount := 0
	for index := len(s.records) - 1; index > 0; index-- {
		if s.hasGapAbove(index) {
			titleCount = index
			gapCount++
		}
	}
	if titleCount > maxListTitles || 2*gapCount > len(s.records)-titleCount {
		return 0
	}
	return titleCount
}

// startsWithTitle reports whether the first line has a feature of a title that most lines below it lack.
func (s sample) startsWithTitle(titleCount int) bool {
	isOutlier := func(matches func([]byte) bool) bool {
		return matches(s.records[0].cells[0].text) &&
			s.mostRecordsBelowMatch(max(titleCount-1, 0), func(r record) bool { return !matches(r.cells[0].text) })
	}
	isPhrase := func(text []byte) bool { return !endsSentence(text) }
	switch first := s.records[0]; {
	case first.spansLines:
		return false
	case bytes.HasPrefix(first.cells[0].text, []byte("```")),
		isOutlier(commentPattern.Match),
		underlinePattern.Match(s.records[1].cells[0].text):
		return true
	case !isPhrase(first.cells[0].text), countWords(first.cells[0].text) > maxTitleWords:
		return false
	}
	isOnlyPhrase := isOutlier(isPhrase)
	hasTitleWord := isOutlier(titleWordPattern.Match)
	return isOutlier(headingPattern.Match) || titleCount > 0 && (isOnlyPhrase || hasTitleWord) ||
		isOnlyPhrase && hasTitleWord
}

func endsSentence(text []byte) bool {
	last, _ := utf8.DecodeLastRune(bytes.TrimRight(text, ` "')”’»`))
	return unicode.Is(unicode.Sentence_Terminal, last)
}
