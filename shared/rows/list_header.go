package rows

import (
	"bytes"
	"regexp"
	"unicode"
	"unicode/utf8"
)

// This file detects a header or title directly above a list of prompts. The first
// line has to differ from nearly all the others in the sample.

const (
	maxColumnNameWords = 3
	maxLabelWords      = 8
	maxTitleWords      = 20
	minSentenceWords   = 5
	// minOutlierShare of the other lines must differ from the first.
	minOutlierShare = 0.9
)

var (
	// columnNoun matches a name that ends in a noun that data sets use for a text column.
	columnNoun = regexp.MustCompile(`(?i)(^|[\s_.-])(text|review|comment|sentence|tweet|description|title|abstract|` +
		`word|term|phrase|name|feedback|document|passage|paragraph|problem|task|ticket|subject|headline|summary|` +
		`utterance|keyword|topic|question|prompt|message|query|input|response|url)s?$`)
	snakeCaseName = regexp.MustCompile(`^\pL[\pL\d]*(_[\pL\d]+)+$`)
	// requestStart matches the first word of an English instruction, question or statement.
	requestStart = regexp.MustCompile(`(?i)^(write|tell|say|name|list|give|show|explain|describe|define|translate|` +
		`summari[sz]e|compare|create|make|generate|compose|draw|find|solve|calculate|compute|convert|count|sort|add|` +
		`suggest|recommend|rewrite|fix|help|please|act|imagine|continue|complete|classify|what|who|why|how|when|where|` +
		`which|is|are|can|could|do|does|should|i|you|we|it|this|hello|hi|hey|thanks)\b`)
)

// startsWithColumnName reports whether the first line of s is a short name that the
// lines below it do not resemble.
func (s sample) startsWithColumnName() bool {
	first := bytes.TrimSpace(s.records[0].cells[0].text)
	wordCount := countWords(first)
	if wordCount > maxColumnNameWords || !s.startsWithPhrase() {
		return false
	}
	isSentence := func(text []byte) bool { return endsSentence(text) || countWords(text) >= minSentenceWords }
	switch {
	case snakeCaseName.Match(first) && s.differsFromRest(func(text []byte) bool { return !snakeCaseName.Match(text) }):
		return true
	case columnNoun.Match(first) && (wordCount == 1 || len(s.records) > 2):
		return s.differsFromRest(func(text []byte) bool { return !columnNoun.Match(text) })
	case wordCount > 1:
		return false
	case len(s.records) > 3 && startsWithLetterCase(first, unicode.IsLower):
		isCapitalized := func(text []byte) bool { return startsWithLetterCase(text, unicode.IsUpper) }
		return s.differsFromRest(isCapitalized) || s.differsFromRest(isSentence)
	}
	if len(s.records) == 2 {
		return startsWithLetterCase(first, unicode.IsLower) && s.differsFromRest(endsSentence)
	}
	return s.differsFromRest(isSentence)
}

// startsWithLabel reports whether the first line of s is a short phrase above
// sentences, or above much longer lines.
func (s sample) startsWithLabel() bool {
	wordCount := countWords(s.records[0].cells[0].text)
	if len(s.records) < 3 || wordCount > maxLabelWords || !s.startsWithPhrase() {
		return false
	}
	isMuchLonger := func(text []byte) bool { return countWords(text) > 3*wordCount }
	return s.differsFromRest(func(text []byte) bool { return endsSentence(text) || isMuchLonger(text) })
}

// startsWithPhrase reports whether the first line of s is not a sentence, a request
// or an expression.
func (s sample) startsWithPhrase() bool {
	first := bytes.TrimSpace(s.records[0].cells[0].text)
	isExpression := bytes.ContainsAny(first, "=<>{}")
	return !s.records[0].spansLines && !endsSentence(first) && !requestStart.Match(first) && !isExpression
}

// differsFromRest reports whether nearly all lines after the first pass differs.
func (s sample) differsFromRest(differs func(text []byte) bool) bool {
	rest := s.records[1:]
	count := 0
	for _, r := range rest {
		if differs(bytes.TrimSpace(r.cells[0].text)) {
			count++
		}
	}
	return float64(count) >= minOutlierShare*float64(len(rest))
}

// countWords counts two characters as a word in scripts that are written without spaces.
func countWords(text []byte) int {
	unspacedCount := 0
	for _, r := range string(text) {
		if r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) {
			unspacedCount++
		}
	}
	return max(len(bytes.Fields(text)), unspacedCount/2)
}

func startsWithLetterCase(text []byte, hasCase func(rune) bool) bool {
	first, _ := utf8.DecodeRune(text)
	return hasCase(first)
}
