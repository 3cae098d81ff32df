// Package result defines a row's result: the line that users read, and the
// groups in which results are stored.
package result

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/pretty"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/protocol"
)

// Generation describes how a row was run.
type Generation struct {
	Row         int
	Model       string // the model that served it
	Upstream    string
	Fallback    bool
	Attempts    int
	Duration    time.Duration
	RequestHash string
	RouteHash   string               // see config.Route.Hash
	Incomplete  batch.IncompleteKind // of a row that succeeded
	TraceID     string
	Usage       batch.Usage // the sum of all attempts
	Cost        batch.Money // of Usage; 0 if the model has no price
	// IsUsageEstimated means that Usage includes a call for which the upstream reported none.
	IsUsageEstimated bool
	// IsReused means that the row made no call, and got the result of another.
	IsReused bool
	// IsPromptTruncated means that the upstream counted far fewer input tokens than the prompt has.
	IsPromptTruncated bool
}

// Response is an upstream's HTTP response.
type Response struct {
	Status    int
	RequestID string
	Body      []byte // valid JSON, in the row's dialect
}

// Error is why a row failed.
type Error struct {
	Code    string
	Message string
}

// Kind returns e without the words that contain digits, such as token counts and request IDs, so that similar errors
// compare equal.
func (e Error) Kind() Error {
	words := strings.Fields(e.Message[:min(len(e.Message), maxTextBytes)])
	words = slices.DeleteFunc(words, func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) })
	return Error{
		Code:    e.Code[:min(len(e.Code), maxTextBytes)],
		Message: strings.ToValidUTF8(strings.Join(words, " "), ""),
	}
}

// The error codes of rows that were unfinished when their batch stopped.
const (
	CodeCancelled = "batch_cancelled"
	CodeExpired   = "batch_expired"
	CodeFailed    = "batch_failed"
)

// StopError returns the error of a row whose batch has stopped with finalStatus.
func StopError(finalStatus batch.Status) Error {
	switch finalStatus {
	case batch.Cancelled:
		return Error{Code: CodeCancelled, Message: "The batch was cancelled before this row finished."}
	case batch.Expired:
		return Error{Code: CodeExpired, Message: "The batch reached its deadline before this row finished."}
	default:
		return Error{Code: CodeFailed, Message: "The batch failed before this row finished."}
	}
}

// CodeSkipped is the code of a row whose prompt values were all empty. It makes
// no call, and is neither a dead letter nor retried.
const CodeSkipped = "row_skipped"

// IsNotRunCode reports whether code is that of a row that a stopped batch left without a result.
func IsNotRunCode(code string) bool {
	return code == CodeCancelled || code == CodeExpired || code == CodeFailed
}

// Line is one line of an output or error file. As at OpenAI, an HTTP failure
// has a Response and no Error. A row has succeeded if it has a 2xx Response
// and no Error.
type Line struct {
	Batch      string
	CustomID   []byte // a JSON string
	Response   *Response
	Error      *Error
	Generation Generation
}

// generationStart can occur only once after the body, which lets ParseRowNumber find it
// from the end.
const generationStart = `,"generation":{"row":`

// Encode returns the line as compact JSON without any character that a client treats as a line break.
func (l *Line) Encode() []byte {
	size := 512 + len(l.CustomID)
	if l.Response != nil {
		size += len(l.Response.Body)
	}
	b := l.appendIDs(make([]byte, 0, size))
	if r := l.Response; r != nil {
		b = appendInt(b, `,"response":{"status_code":`, int64(r.Status))
		b = appendString(b, `,"request_id":`, r.RequestID)
		b = append(append(append(b, `,"body":`...), compactBody(r.Body)...), '}')
	} else {
		b = append(b, `,"response":null`...)
	}
	if e := l.Error; e != nil {
		b = appendString(b, `,"error":{"code":`, e.Code)
		b = append(appendString(b, `,"message":`, e.Message), '}')
	} else {
		b = append(b, `,"error":null`...)
	}
	return protocol.EscapeSeparators(append(l.Generation.appendJSON(b), '}'))
}

// appendIDs appends the start of the line, up to its response.
func (l *Line) appendIDs(b []byte) []byte {
	b = append(b, `{"id":"batch_req_`...)
	b = append(b, strings.TrimPrefix(l.Batch, string(ids.Batch))...)
	b = appendInt(b, "_", int64(l.Generation.Row))
	return append(append(b, `","custom_id":`...), l.CustomID...)
}

func (g *Generation) appendJSON(b []byte) []byte {
	b = appendInt(b, generationStart, int64(g.Row))
	b = appendOptional(b, `,"model":`, g.Model)
	b = appendOptional(b, `,"upstream":`, g.Upstream)
	b = strconv.AppendBool(append(b, `,"fallback":`...), g.Fallback)
	b = strconv.AppendBool(append(b, `,"reused":`...), g.IsReused)
	b = appendInt(b, `,"attempts":`, int64(g.Attempts))
	b = appendInt(b, `,"duration_ms":`, g.Duration.Milliseconds())
	b = appendOptional(b, `,"request_hash":`, g.RequestHash)
	b = appendOptional(b, `,"route_hash":`, g.RouteHash)
	b = appendOptional(b, `,"incomplete":`, string(g.Incomplete))
	if g.IsPromptTruncated {
		b = append(b, `,"prompt_truncated":true`...)
	}
	b = appendOptional(b, `,"trace_id":`, g.TraceID)
	b = strconv.AppendFloat(append(b, `,"cost_usd":`...), g.Cost.USD(), 'f', -1, 64)
	b = strconv.AppendBool(append(b, `,"usage_estimated":`...), g.IsUsageEstimated)
	b = appendInt(b, `,"usage":{"input_tokens":`, g.Usage.Input)
	b = appendInt(b, `,"cached_tokens":`, g.Usage.Cached)
	b = appendInt(b, `,"output_tokens":`, g.Usage.Output)
	b = appendInt(b, `,"reasoning_tokens":`, g.Usage.Reasoning)
	return append(b, "}}"...)
}

func appendInt(b []byte, prefix string, n int64) []byte {
	return strconv.AppendInt(append(b, prefix...), n, 10)
}

func appendString(b []byte, prefix, text string) []byte {
	b, _ = jsontext.AppendQuote(append(b, prefix...), text) // the only error is invalid UTF-8, which it replaces
	return b
}

func appendOptional(b []byte, prefix, text string) []byte {
	if text == "" {
		return append(append(b, prefix...), "null"...)
	}
	return appendString(b, prefix, text)
}

func compactBody(body []byte) []byte {
	body = bytes.TrimSpace(body)
	if bytes.IndexByte(body, '\n') >= 0 || bytes.IndexByte(body, '\r') >= 0 {
		body = pretty.Ugly(body)
	}
	if !utf8.Valid(body) {
		body = bytes.ToValidUTF8(body, []byte("\uFFFD"))
	}
	return body
}

// ParseRowNumber returns the row number of an encoded line.
func ParseRowNumber(line []byte) int {
	start, end := findRowDigits(line)
	row, _ := strconv.Atoi(string(line[start:end]))
	return row
}

// ParseIncompleteKind returns the Generation.Incomplete of an encoded line.
func ParseIncompleteKind(line []byte) batch.IncompleteKind {
	start, _ := findRowDigits(line)
	_, rest, _ := bytes.Cut(line[start:], []byte(`incomplete":"`))
	kind, _, _ := bytes.Cut(rest, []byte(`"`))
	return batch.IncompleteKind(kind)
}

// WithRow returns a copy of an encoded line with the row number replaced by row.
func WithRow(line []byte, row int) []byte {
	start, end := findRowDigits(line)
	return append(strconv.AppendInt(bytes.Clone(line[:start]), int64(row), 10), line[end:]...)
}

// AppendWithRequest appends an encoded line with one more member, `request`.
func AppendWithRequest(b, line, request []byte) []byte {
	b = append(append(b, line[:len(line)-1]...), `,"request":`...)
	return append(append(b, protocol.EscapeSeparators(compactBody(request))...), '}')
}

// findRowDigits runs for each line that is read from a file. It searches forward for braces, which is vectorized, and
// only in the line's last bytes unless the generation is longer.
func findRowDigits(line []byte) (start, end int) {
	const (
		tailBytes = 512
		rowMember = len(`{"row":`)
	)
	for offset := max(len(line)-tailBytes, 0); ; {
		brace := bytes.IndexByte(line[offset:], '{')
		if brace < 0 {
			break
		}
		offset += brace + 1
		if candidate := min(offset-1+rowMember, len(line)); bytes.HasSuffix(line[:candidate], []byte(generationStart)) {
			start = candidate
		}
	}
	if start == 0 {
		index := bytes.LastIndex(line, []byte(generationStart))
		if index < 0 {
			return 0, 0
		}
		start = index + len(generationStart)
	}
	return start, start + max(bytes.IndexByte(line[start:], ','), 0)
}
