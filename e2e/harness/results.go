package harness

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// Result is one result line. Get reads the fields not named here.
type Result struct {
	CustomID string
	// Status is the upstream's, or 0 if there was no response.
	Status int
	// ErrorCode is the line's own error.code, such as "batch_cancelled".
	ErrorCode string
	// Body is the upstream's response body.
	Body gjson.Result
	JSON string
}

// Get reads any field by its gjson path, such as "generation.attempts".
func (r Result) Get(path string) gjson.Result { return gjson.Get(r.JSON, path) }

// Succeeded reports whether the row belongs in the output file.
func (r Result) Succeeded() bool { return r.Status == 200 && r.ErrorCode == "" }

// Text returns the message content of a chat row.
func (r Result) Text() string { return r.Body.Get("choices.0.message.content").Str }

// Usage returns the token counts in the response of any endpoint. After several attempts it returns
// generation.usage, since only the last response is stored.
func (r Result) Usage() Usage {
	usage := r.Body.Get("usage")
	if generation := r.Get("generation"); generation.Get("attempts").Int() > 1 || generation.Get("reused").Bool() {
		usage = generation.Get("usage")
	}
	var total Usage
	usage.ForEach(func(name, count gjson.Result) bool {
		switch name.Str {
		case "prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens":
			total.Input += count.Int()
		case "completion_tokens", "output_tokens":
			total.Output += count.Int()
		case "total_tokens":
			total.Total = count.Int()
		}
		return true
	})
	total.Output = max(total.Output, total.Total-total.Input) // some servers count thinking only in the total
	total.Total = total.Input + total.Output
	return total
}

func (r Result) String() string { return fmt.Sprintf("%.1000s", r.JSON) }

// ParseResults reads JSONL that any client could split: one JSON value a line,
// ended by LF, with no blank line and no other kind of line break.
func ParseResults(t T, lines string) []Result {
	t.Helper()
	var results []Result
	for line := range strings.Lines(lines) {
		results = append(results, parseResult(t, line))
	}
	return results
}

func parseResult(t T, line string) Result {
	text, hasNewline := strings.CutSuffix(line, "\n")
	isValid := hasNewline && gjson.Valid(text)
	for _, lineBreak := range []string{"\r", "\u0085", "\u2028", "\u2029"} {
		isValid = isValid && !strings.Contains(text, lineBreak)
	}
	if !isValid {
		t.Helper()
		t.Fatalf("invalid JSONL line: %.1000q", line)
	}
	result := Result{JSON: text}
	gjson.Parse(text).ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "custom_id":
			result.CustomID = value.Str
		case "response":
			result.Status = int(value.Get("status_code").Int())
			result.Body = value.Get("body")
		case "error":
			result.ErrorCode = value.Get("code").Str
		}
		return true
	})
	return result
}

// CustomIDs lists the results' ids in order.
func CustomIDs(results []Result) []string {
	ids := make([]string, len(results))
	for i, result := range results {
		ids[i] = result.CustomID
	}
	return ids
}
