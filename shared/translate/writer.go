package translate

import (
	"strconv"

	"github.com/tidwall/pretty"
)

// writer builds JSON from fragments that are already encoded.
type writer struct{ out []byte }

func (w *writer) write(fragments ...string) {
	for _, fragment := range fragments {
		w.out = append(w.out, fragment...)
	}
}

// writeItem starts the next element or member, after a comma unless it is the first.
func (w *writer) writeItem(fragments ...string) {
	if last := w.out[len(w.out)-1]; last != '[' && last != '{' {
		w.out = append(w.out, ',')
	}
	w.write(fragments...)
}

// writeMember writes v as the member name, unless v is null or absent.
func (w *writer) writeMember(name string, v value) {
	if isSet(v) {
		w.writeItem(`"`, name, `":`, v.Raw)
	}
}

func (w *writer) writeNumber(name string, n int64) {
	w.writeItem(`"`, name, `":`)
	w.out = strconv.AppendInt(w.out, n, 10)
}

// writeJoined writes the JSON strings in texts as one string. separator is already escaped.
func (w *writer) writeJoined(texts []string, separator string) {
	w.write(`"`)
	for i, text := range texts {
		if i > 0 {
			w.write(separator)
		}
		w.write(trimQuotes(text))
	}
	w.write(`"`)
}

// paragraphSeparator joins texts that were separate blocks.
const paragraphSeparator = `\n\n`

// trimQuotes removes the quotes of a JSON string, and retains its escapes.
func trimQuotes(text string) string {
	if text == "" {
		return ""
	}
	return text[1 : len(text)-1]
}

func rawOrNull(v value) string {
	if !isSet(v) {
		return "null"
	}
	return v.Raw
}

// compactJSON removes white space, because a result must be a single line.
func compactJSON(json string) string { return string(pretty.Ugly([]byte(json))) }
