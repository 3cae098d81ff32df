package rows

import (
	"fmt"
	"strconv"
	"strings"
)

// The codes of a Problem.
const (
	CodeEmptyFile         = "empty_file"
	CodeFileTooLarge      = "file_too_large"
	CodeUnsupportedFile   = "unsupported_file"
	CodeDamagedFile       = "damaged_file"
	CodeEncoding          = "invalid_encoding"
	CodeTooManyRows       = "too_many_rows"
	CodeTooManyModels     = "too_many_models"
	CodeTooManyColumns    = "too_many_columns"
	CodeRowTooLarge       = "row_too_large"
	CodeTooDeep           = "nested_too_deep"
	CodeInvalidJSON       = "invalid_json_line"
	CodeInvalidCSV        = "invalid_csv"
	CodeMissingID         = "missing_custom_id"
	CodeInvalidID         = "invalid_custom_id"
	CodeDuplicateID       = "duplicate_custom_id"
	CodeMissingModel      = "missing_model"
	CodeMissingPrompt     = "missing_prompt"
	CodeMissingColumn     = "missing_column"
	CodeStreaming         = "streaming_unsupported"
	CodeBackground        = "background_unsupported"
	CodeExtraFields       = "extra_fields"
	CodeInvalidPrompt     = "invalid_prompt"
	CodeInvalidAttachment = "invalid_attachment"
	CodeAmbiguousInput    = "ambiguous_input"
	CodeInvalidURL        = "invalid_url"
	CodeURLMismatch       = "url_mismatch"
	CodeInvalidRequest    = "invalid_request"
	CodeInvalidOption     = "invalid_option"
)

const maxProblems = 100

// Problem is one validation error in an input.
type Problem struct {
	Line    int    `json:"line"` // physical, from 1; 0 for the whole input or an option
	Code    string `json:"code"`
	Message string `json:"message"`
}

// String returns Message, prefixed with the line number if it names no position itself.
func (p Problem) String() string {
	if p.Line == 0 || strings.HasPrefix(p.Message, "requests[") {
		return p.Message
	}
	return fmt.Sprintf("line %d: %s", p.Line, p.Message)
}

// InvalidError is the rejection of an input for its content or its options.
type InvalidError struct {
	Problems []Problem // at most 100, in order of line
}

func (e *InvalidError) Error() string {
	switch more := len(e.Problems) - 1; {
	case more < 0:
		return "invalid input"
	case more == 0:
		return e.Problems[0].String()
	case more == maxProblems-1:
		return fmt.Sprintf("%s (and at least %d more)", e.Problems[0], more)
	default:
		return fmt.Sprintf("%s (and %d more)", e.Problems[0], more)
	}
}

// fault is a Problem without a line number.
type fault struct {
	code, message string
	isFatal       bool // reading stops, because it is impossible or would repeat the fault
}

func newFault(code, format string, args ...any) *fault {
	return &fault{code: code, message: fmt.Sprintf(format, args...)}
}

func newFatalFault(code, format string, args ...any) *fault {
	return &fault{code: code, message: fmt.Sprintf(format, args...), isFatal: true}
}

func (f *fault) toInvalidError(line int) *InvalidError {
	return &InvalidError{Problems: []Problem{{Line: line, Code: f.code, Message: f.message}}}
}

// quoteText truncates and quotes user input for an error message.
func quoteText[Text string | []byte](text Text) string {
	const maxBytes = 80
	if len(text) > maxBytes {
		return strconv.Quote(strings.ToValidUTF8(string(text[:maxBytes]), "") + "…")
	}
	return strconv.Quote(string(text))
}

func quoteNames(names []string) string {
	const maxNames = 30
	var quoted []string
	for _, name := range names[:min(len(names), maxNames)] {
		quoted = append(quoted, quoteText(name))
	}
	if len(names) > maxNames {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-maxNames))
	}
	return strings.Join(quoted, ", ")
}

func formatRequestIndex(line int) string { return fmt.Sprintf("requests[%d]", line-1) }
