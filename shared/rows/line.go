package rows

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/protocol/endpoint"
)

const bodyMember = "body"

// The members that Barge adds to the lines that it generates.
const (
	sourceMember = "source"
	sampleMember = "barge_sample"
	checkMember  = "barge_check_schema"
	// skippedMember replaces bodyMember in the line of a skipped row. Read accepts such a line only with
	// its source, as Barge generates it.
	skippedMember = "barge_skipped"
)

// Line is a parsed batch line. Its slices alias that line.
type Line struct {
	CustomID    []byte // a raw JSON string, quotes included; a number becomes its digits in quotes
	URL         string // "" if the line names none
	Model       string // "" for an Anthropic row that CheckParams rejects
	Body        []byte
	Source      []byte // the input's own columns, as an object; nil if there are none
	CheckSchema bool   // the response must match the schema in Body
	Sample      int    // from 1; 0 unless Options.Samples is above 1
	// Skipped is true for a row whose prompt values are all empty, or are the output of a
	// result that did not succeed. It must not be sent:
	// its Body has the model and the parameters, but no prompt.
	Skipped bool
	// Err is set if the parser panicked. Model is then "", and the row must not be sent.
	Err error
}

// ParseLine parses a line that Read emitted. It does not validate the line.
func ParseLine(line []byte) (parsed Line) {
	parsed.Err = panics.Catch(func() error {
		readMembers(line, &parsed)
		return nil
	})
	if parsed.Err != nil && parsed.CustomID == nil {
		parsed.CustomID = []byte(`""`)
	}
	return parsed
}

// ParseModel returns the model of a line that Read emitted, or defaultModel if the line has an Err.
func ParseModel(line []byte, defaultModel string) string {
	if parsed := ParseLine(line); parsed.Err == nil {
		return parsed.Model
	}
	return defaultModel
}

func readMembers(line []byte, parsed *Line) {
	var skippedBody []byte
	for m := range iterateMembers(line) {
		switch string(m.name) {
		case "custom_id":
			parsed.CustomID = m.value
			if isNumber(m.value) {
				parsed.CustomID = slices.Concat([]byte(`"`), m.value, []byte(`"`))
			}
		case "url":
			if isString(m.value) {
				parsed.URL = internEndpoint(unquote(m.value))
			}
		case bodyMember:
			parsed.Body = m.value
		case skippedMember:
			skippedBody = m.value
		case sourceMember:
			if isObject(m.value) {
				parsed.Source = m.value
			}
		case sampleMember:
			parsed.Sample, _ = strconv.Atoi(string(m.value))
		case checkMember:
			parsed.CheckSchema = string(m.value) == "true"
		}
	}
	if parsed.Body == nil && skippedBody != nil {
		parsed.Body = skippedBody
		parsed.Skipped = true
	}
	if parsed.URL == endpoint.Messages {
		body := make(object, 0, 8)
		model, _ := checkParams(parsed.Body, &body)
		parsed.Model = string(model)
		return
	}
	for m := range iterateMembers(parsed.Body) {
		if m.is("model") && isString(m.value) {
			parsed.Model = string(unquote(m.value))
			break
		}
	}
}

// internEndpoint returns the known endpoint that url names, with or without the "/v1" that Azure omits, or else url.
func internEndpoint(url []byte) string {
	for _, known := range Endpoints {
		if string(url) == known || string(url) == known[len("/v1"):] {
			return known
		}
	}
	return string(url)
}

// separatorEscaper escapes the Unicode characters that some programs treat as line terminators.
var separatorEscaper = strings.NewReplacer("\u0085", `\u0085`, "\u2028", `\u2028`, "\u2029", `\u2029`)

// AppendPlain appends a line that Read emitted as a plain OpenAI batch line,
// with no newline: custom_id, method, url and body, and none of Barge's
// extras. A line that names no endpoint gets url, or else DefaultEndpoint.
// A skipped row gets no body, so that its line cannot be sent.
func AppendPlain(dst, line []byte, url string) []byte {
	parsed := ParseLine(line)
	url = cmp.Or(parsed.URL, url, DefaultEndpoint)
	start := len(dst)
	dst = append(appendCompact(appendLineStart(dst, parsed.CustomID, url, parsed.Skipped), parsed.Body), '}')
	if plain := dst[start:]; bytes.Contains(plain, []byte("\u0085")) || bytes.Contains(plain, []byte("\xe2\x80")) {
		dst = append(dst[:start], separatorEscaper.Replace(string(plain))...)
	}
	return dst
}

// AppendRequest appends l as a batch line for the endpoint url, without its Source.
func (l Line) AppendRequest(dst []byte, url string) []byte {
	dst = append(appendLineStart(dst, l.CustomID, url, l.Skipped), l.Body...)
	if l.Sample > 0 {
		dst = strconv.AppendInt(append(dst, `,"`+sampleMember+`":`...), int64(l.Sample), 10)
	}
	return appendLineEnd(dst, nil, l.CheckSchema)
}

// appendLineStart appends the part of a batch line that precedes the body.
func appendLineStart(dst, quotedID []byte, url string, skipped bool) []byte {
	dst = append(append(dst, `{"custom_id":`...), quotedID...)
	dst = append(append(dst, `,"method":"POST","url":"`...), url...)
	if skipped {
		return append(dst, `","`+skippedMember+`":`...)
	}
	return append(dst, `","`+bodyMember+`":`...)
}

// appendLineEnd appends what follows the body.
func appendLineEnd(dst, source []byte, checkSchema bool) []byte {
	if source != nil {
		dst = append(append(dst, `,"`+sourceMember+`":`...), source...)
	}
	if checkSchema {
		dst = append(dst, `,"`+checkMember+`":true`...)
	}
	return append(dst, '}')
}

// RequestHash identifies a request by its endpoint and the bytes of its body. It is stored in users' result files,
// so the algorithm must never change.
func RequestHash(url string, body []byte) string {
	var buffer [64]byte
	hash := sha256.New()
	hash.Write(append(append(buffer[:0], url...), '\n'))
	hash.Write(body)
	return hex.EncodeToString(hash.Sum(buffer[:0])[:16])
}
