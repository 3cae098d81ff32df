package panel

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// unescapedBytes are the lower-case bytes that no JSON encoder escapes, from the most to the least frequent in a line.
const unescapedBytes = " ,:_etoansir0cl1dumpf2h3456789bg-k.ywv()xjqz;!?#$%*@[]"

// textQuery finds a phrase in any letter case.
type textQuery struct {
	phrase string // in lower case
	// anchors are parts of the phrase as JSON may encode them. JSON that contains the phrase contains one of them.
	anchors []anchor
}

// anchor is bytes whose ASCII letters match in either case.
type anchor struct {
	text      []byte
	rareIndex int // of the byte to search for
}

func newTextQuery(phrase string) *textQuery {
	q := &textQuery{phrase: strings.ToLower(phrase)}
	var longestRun string
	mayBeEscaped := func(r rune) bool { return !strings.ContainsRune(unescapedBytes, r) }
	for run := range strings.FieldsFuncSeq(q.phrase, mayBeEscaped) {
		if len(run) > len(longestRun) {
			longestRun = run
		}
	}
	const minSelectiveRunBytes = 4
	nonASCIIIndex := strings.IndexFunc(q.phrase, func(r rune) bool { return r >= utf8.RuneSelf })
	if len(longestRun) < minSelectiveRunBytes && nonASCIIIndex >= 0 {
		first, _ := utf8.DecodeRuneInString(q.phrase[nonASCIIIndex:])
		q.anchors = listRuneAnchors(first)
	} else if longestRun != "" {
		q.anchors = []anchor{newAnchor([]byte(longestRun))}
	}
	return q
}

// listRuneAnchors returns each letter case of r, as UTF-8 and as a JSON escape.
func listRuneAnchors(r rune) (anchors []anchor) {
	for variant := unicode.SimpleFold(r); ; variant = unicode.SimpleFold(variant) {
		var escaped []byte
		for _, unit := range utf16.AppendRune(nil, variant) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
		encoded := utf8.AppendRune(nil, variant)
		anchors = append(anchors, anchor{text: escaped}, anchor{text: encoded, rareIndex: len(encoded) - 1})
		if variant == r {
			return anchors
		}
	}
}

func newAnchor(run []byte) anchor {
	a := anchor{text: run}
	for index, b := range run {
		if strings.IndexByte(unescapedBytes, b) > strings.IndexByte(unescapedBytes, run[a.rareIndex]) {
			a.rareIndex = index
		}
	}
	return a
}

func (a anchor) isIn(encoded []byte) bool {
	rare := a.text[a.rareIndex]
	return a.isAtByte(encoded, rare) || 'a' <= rare && rare <= 'z' && a.isAtByte(encoded, rare-'a'+'A')
}

// isAtByte compares a.text at each occurrence of rare, which IndexByte finds far faster than a case-insensitive search.
func (a anchor) isAtByte(encoded []byte, rare byte) bool {
	for start := 0; start+len(a.text) <= len(encoded); start++ {
		skipped := bytes.IndexByte(encoded[start+a.rareIndex:], rare)
		start += skipped
		if skipped < 0 || start+len(a.text) > len(encoded) {
			return false
		}
		if bytes.EqualFold(encoded[start:start+len(a.text)], a.text) {
			return true
		}
	}
	return false
}

// mayBeIn is false only if no string of the JSON in encoded contains the phrase. It spares most rows their parsing.
func (q *textQuery) mayBeIn(encoded []byte) bool {
	return len(q.anchors) == 0 || slices.ContainsFunc(q.anchors, func(a anchor) bool { return a.isIn(encoded) })
}

func (q *textQuery) isIn(text string) bool { return strings.Contains(strings.ToLower(text), q.phrase) }

// skipToMatch removes the start of text if the first match would otherwise be beyond an excerpt's visible lines. q may
// be nil.
func (q *textQuery) skipToMatch(text string) string {
	const contextRunes = 40
	if q == nil {
		return text
	}
	preceding, _, isFound := strings.Cut(strings.ToLower(text), q.phrase)
	if !isFound {
		return text
	}
	// Lower-casing changes the number of bytes, but not that of runes.
	matchIndex := utf8.RuneCountInString(preceding)
	startIndex := 0
	if matchIndex > 2*contextRunes {
		startIndex = matchIndex - contextRunes
	}
	if strings.Count(preceding, "\n") > 1 {
		startIndex = max(startIndex, utf8.RuneCountInString(preceding[:strings.LastIndexByte(preceding, '\n')+1]))
	}
	if startIndex == 0 {
		return text
	}
	for range startIndex {
		_, size := utf8.DecodeRuneInString(text)
		text = text[size:]
	}
	return "…" + text
}
