package rows

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// This file interprets the result columns that earlier steps, which are runs of Barge, added to an input of any
// format. A step's columns share a prefix and, if a later step has the same prefix, a numeric suffix.

const defaultColumnPrefix = "barge_"

// These match a result column's name without its prefix.
var (
	idColumn     = regexp.MustCompile(`^id(_\d+)?$`)
	sampleColumn = regexp.MustCompile(`^sample(_\d+)?$`)
	statusColumn = regexp.MustCompile(`^status(_\d+)?$`)
	outputColumn = regexp.MustCompile(`^(?:answer|extra)(_\d+)?$`)
	// metadataColumn matches the result columns that contain no model output.
	metadataColumn = regexp.MustCompile(`^(id|status|finish_reason|error|model|input_tokens|output_tokens|` +
		`request_hash|route_hash|sample|incomplete|cost_usd)(_\d+)?$`)
)

// getColumnPrefixPattern compiles its pattern on first use, because that takes about 3 ms.
var getColumnPrefixPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\pL[\pL\d_-]{0,63}$`)
})

func checkColumnPrefix(prefix string) *fault {
	if prefix == "" || getColumnPrefixPattern().MatchString(prefix) {
		return nil
	}
	return newFault(CodeInvalidOption,
		"column_prefix must start with a letter, and have at most 64 letters, digits, _ and -; got %s", quoteText(prefix))
}

// findColumnPrefixes returns the prefixes of the steps that wrote columns, other than defaultColumnPrefix.
func findColumnPrefixes(columns []string) (prefixes []string) {
	for _, name := range columns {
		prefix, isHash := strings.CutSuffix(name, "request_hash")
		if isHash && prefix != "" && prefix != defaultColumnPrefix && slices.Contains(columns, prefix+"status") {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// stepColumns names the result columns that affect how rows are read.
type stepColumns struct {
	columns  []string // all of the input's
	prefixes []string

	lastID   string   // the id column of the last step
	samples  []string // the sample column of each step
	statuses []string // the status column of each step whose output is in the prompt
}

// getStepColumns returns the stepColumns of the columns that have been read so far.
func (p *parser) getStepColumns() *stepColumns {
	if len(p.steps.columns) != len(p.columns.names) {
		p.steps = findStepColumns(p.columns.names, p.builder.listUsedColumns())
	}
	return &p.steps
}

func findStepColumns(columns, usedColumns []string) stepColumns {
	s := stepColumns{columns: columns, prefixes: append(findColumnPrefixes(columns), defaultColumnPrefix)}
	for _, name := range columns {
		prefix, rest := s.cutPrefix(name)
		if prefix != "" && sampleColumn.MatchString(rest) {
			s.samples = append(s.samples, name)
		}
		if prefix != "" && idColumn.MatchString(rest) {
			s.lastID = name
		}
	}
	for index, name := range columns {
		isUsed := slices.ContainsFunc(usedColumns, func(used string) bool { return matchesPath([]byte(name), used) })
		if !isUsed {
			continue
		}
		if status := s.findStatusColumn(index); status != "" {
			s.statuses = append(s.statuses, status)
		}
	}
	return s
}

// cutPrefix splits name after the longest of s.prefixes that it has. prefix is empty if it has none.
func (s *stepColumns) cutPrefix(name string) (prefix, rest string) {
	for _, candidate := range s.prefixes {
		if len(candidate) > len(prefix) && strings.HasPrefix(name, candidate) {
			prefix = candidate
		}
	}
	return prefix, name[len(prefix):]
}

// findStatusColumn returns the status column of the step that produced s.columns[index], or "" if that column is not
// model output.
func (s *stepColumns) findStatusColumn(index int) string {
	prefix, rest := s.cutPrefix(s.columns[index])
	if prefix == "" || metadataColumn.MatchString(rest) {
		return ""
	}
	if match := outputColumn.FindStringSubmatch(rest); match != nil {
		status := prefix + "status" + match[1]
		if !slices.Contains(s.columns, status) {
			return ""
		}
		return status
	}
	// A schema field follows the result columns of its step. A column that precedes them all is the user's.
	for _, name := range slices.Backward(s.columns[:index]) {
		if rest, hasPrefix := strings.CutPrefix(name, prefix); hasPrefix && statusColumn.MatchString(rest) {
			return name
		}
	}
	return ""
}

// usesFailedOutput reports whether the prompt of p.row would include the output of a line that did not succeed,
// which may be the text of an aborted or invalid response.
func (p *parser) usesFailedOutput() bool {
	return slices.ContainsFunc(p.getStepColumns().statuses, func(name string) bool {
		status := p.row.get(name)
		return !isString(status) || !bytes.EqualFold(bytes.TrimSpace(unquote(status)), []byte("succeeded"))
	})
}

// addStepSuffix makes the ids of one row's lines distinct. To id, which is raw JSON, it appends the models by which
// earlier steps extended it, and "#N" for each sample column. The first sample of the only model keeps its id.
func (p *parser) addStepSuffix(id []byte) []byte {
	steps := p.getStepColumns()
	if len(steps.samples) == 0 || !isString(id) && !isNumber(id) {
		return id
	}
	var suffix []byte
	for _, name := range steps.samples {
		number := p.row.get(name)
		suffix = append(suffix, sampleSeparator...)
		if !isBlank(number) {
			suffix = appendText(suffix, number)
		}
	}
	text := appendText(nil, id)
	var samplesInID []string
	if stepID := p.row.get(steps.lastID); isString(stepID) {
		extension, isExtended := bytes.CutPrefix(appendText(nil, stepID), text)
		if isExtended && bytes.Contains(extension, []byte(modelSeparator)) {
			text = append(text, extension...)
			samplesInID = listLaterSamples(extension)
		}
	}
	if samples := listLaterSamples(suffix); len(samples) > 0 && !slices.Equal(samples, samplesInID) {
		text = append(text, suffix...)
	}
	return slices.Concat([]byte(`"`), text, []byte(`"`))
}

var sampleTag = regexp.MustCompile(sampleSeparator + `[^` + sampleSeparator + modelSeparator + `]+`)

// listLaterSamples returns each "#N" of an id's suffix other than "#1".
func listLaterSamples(suffix []byte) []string {
	isFirstSample := func(tag string) bool { return tag == sampleSeparator+"1" }
	return slices.DeleteFunc(sampleTag.FindAllString(string(suffix), -1), isFirstSample)
}

// ListOutputColumns returns those of columns that hold the model output of an earlier step.
func ListOutputColumns(columns []string) (outputs []string) {
	steps := findStepColumns(columns, nil)
	for index, name := range columns {
		if steps.findStatusColumn(index) != "" {
			outputs = append(outputs, name)
		}
	}
	return outputs
}

// checkContentIsText rejects a row that an earlier step made of an image or a PDF if t inserts its content, which
// is empty, and attaches nothing.
func (p *parser) checkContentIsText(t *template) *fault {
	if p.getStepColumns().lastID == "" || !isBlank(p.row.get(ContentColumn)) {
		return nil
	}
	path := p.row.get(PathColumn)
	isMedia := isString(path) && hasExtension(string(unquote(path)), ".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp")
	if !isMedia || !t.insertsColumn([]byte(ContentColumn)) || t.hasAttachments() {
		return nil
	}
	return newFault(CodeInvalidPrompt, "{{content}} is empty, because %s is an image or a PDF; use {{file:path}}, "+
		"which sends any document", quoteText(unquote(path)))
}
