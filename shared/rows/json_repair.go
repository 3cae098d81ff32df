package rows

import (
	"bytes"
	"regexp"
	"slices"
)

// This file accepts what Python's json module writes although it is not JSON: NaN, Infinity, and half of a
// surrogate pair in a text that was truncated.

// surrogateEscape also matches whole pairs and other escapes, so that no match starts inside one.
var surrogateEscape = regexp.MustCompile(
	`\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[dD][89a-fA-F][[:xdigit:]]{2}|\\.`)

// repairJSON returns a copy of text with null for NaN and Infinity, and U+FFFD for an unpaired surrogate. lostValue
// describes a replaced value other than NaN, which means null anyway; it is empty if there is none.
func repairJSON(text []byte) (repaired []byte, lostValue string) {
	for index := 0; index < len(text); {
		rest := text[index:]
		token := rest[:1]
		replacement := token
		switch unsigned := bytes.TrimPrefix(rest, []byte("-")); {
		case isString(rest):
			token = rest[:findStringEnd(rest, 0)]
			replacement = repairSurrogates(token)
			if !bytes.Equal(token, replacement) {
				lostValue = "half of a surrogate pair, such as a truncated emoji"
			}
		case bytes.HasPrefix(rest, []byte("NaN")):
			token = rest[:len("NaN")]
			replacement = []byte("null")
		case bytes.HasPrefix(unsigned, []byte("Infinity")):
			token = rest[:len(rest)-len(unsigned)+len("Infinity")]
			replacement = []byte("null")
			lostValue = "Infinity"
		}
		repaired = append(repaired, replacement...)
		index += len(token)
	}
	return repaired, lostValue
}

func repairSurrogates(quoted []byte) []byte {
	const replacement = `\ufffd`
	if !bytes.Contains(quoted, []byte(`\ud`)) && !bytes.Contains(quoted, []byte(`\uD`)) {
		return quoted
	}
	return surrogateEscape.ReplaceAllFunc(quoted, func(escape []byte) []byte {
		if len(escape) == len(replacement) {
			return []byte(replacement)
		}
		return escape
	})
}

// loadRepairedRow loads the repair of text into p.row and returns it. It returns nil if that is not valid JSON either,
// or is a batch line, which must be sent as it is.
func (p *parser) loadRepairedRow(text []byte) []byte {
	repaired, _ := repairJSON(text)
	if p.Format != FormatAuto || p.loadRow(repaired) != nil || looksLikeBatchLine(p.row) {
		return nil
	}
	return repaired
}

// checkLostValues rejects a row, given as text before its repair, if the repair loses a value that is used.
func (p *parser) checkLostValues(text []byte, kind jsonlKind) *fault {
	if p.isInspecting {
		return nil
	}
	usedPaths := append(p.builder.listUsedColumns(), p.Options.IDColumn, "custom_id", "id")
	for field := range iterateMembers(text) {
		isUsed := slices.ContainsFunc(usedPaths, func(path string) bool { return matchesPath(field.name, path) })
		if kind == kindDataSet && !isUsed {
			continue
		}
		if _, lostValue := repairJSON(field.value); lostValue != "" {
			return newFault(CodeInvalidJSON, "not valid JSON: %s holds %s", quoteText(field.name), lostValue)
		}
	}
	return nil
}
