package rows

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A variant is the row that one input row becomes for one of Options.Models and one of Options.Samples. Its id is
// the input row's, then modelSeparator and the model if there are several, then sampleSeparator and the sample's
// number if there are several.
const (
	modelSeparator  = "@"
	sampleSeparator = "#"
	maxSamples      = 1000
)

// CountVariants returns how many consecutive rows Read emits for each input row.
func (o Options) CountVariants() int { return max(len(o.Models), 1) * max(o.Samples, 1) }

// HasModelInID reports whether l has the id of a variant for one of several Options.Models.
func (l Line) HasModelInID() bool {
	suffix := modelSeparator + l.Model
	if l.Sample > 0 {
		suffix += sampleSeparator + strconv.Itoa(l.Sample)
	}
	return strings.HasSuffix(string(unquote(l.CustomID)), suffix)
}

func (o Options) hasVariants() bool { return len(o.Models) > 0 || o.Samples < 0 || o.Samples > 1 }

func (o Options) checkVariants(limits Limits) *fault {
	switch {
	case o.Samples < 0 || o.Samples > maxSamples:
		return newFault(CodeInvalidOption, "samples must be from 1 to %d; got %d", maxSamples, o.Samples)
	case len(o.Models) > 0 && o.Model != "":
		return newFault(CodeInvalidOption, "give either model or models, not both")
	case len(o.Models) > limits.Models:
		return newFault(CodeTooManyModels, "models has more entries than the limit of %d", limits.Models)
	}
	for index, model := range o.Models {
		if strings.TrimSpace(model) == "" || len(model) > maxModelBytes || !utf8.ValidString(model) {
			return newFault(CodeInvalidOption, "each of models must be a name of 1 to %d bytes of UTF-8", maxModelBytes)
		}
		// Otherwise two variants could get the same id.
		if slices.ContainsFunc(o.Models[:index], func(other string) bool { return haveAmbiguousTags(model, other) }) {
			return newFault(CodeInvalidOption, "models names %s twice, alone or after an @", quoteText(model))
		}
	}
	return nil
}

func haveAmbiguousTags(model, other string) bool {
	tag := modelSeparator + model
	otherTag := modelSeparator + other
	return strings.HasSuffix(tag, otherTag) || strings.HasSuffix(otherTag, tag)
}

// variantExpander converts each batch line to its variants.
type variantExpander struct {
	Input
	emit         func(Row) error
	quotedModels [][]byte // one nil element if rows keep their own model

	rowCount       int
	generatedBytes int64

	// Buffers that are reused for each row.
	members, body      object
	id, bodyJSON, line []byte
}

// readVariants is Read for options with Models or Samples.
func readVariants(r io.Reader, in Input, emit func(Row) error) (Summary, error) {
	in.Limits = in.Limits.withDefaults()
	f := in.Options.checkVariants(in.Limits)
	if f == nil && in.Format == FormatAnthropic {
		f = newFault(CodeInvalidOption, "a message batch takes neither models nor samples; use /v1/batches")
	}
	if f != nil {
		return Summary{}, f.toInvalidError(0)
	}
	x := &variantExpander{Input: in, emit: emit, quotedModels: make([][]byte, max(len(in.Options.Models), 1))}
	for index, model := range in.Options.Models {
		x.quotedModels[index] = appendQuoted(nil, model)
		in.Options.Model = cmp.Or(in.Options.Model, model)
	}
	summary, err := read(r, in, x.expandRow, false)
	if err != nil {
		return Summary{}, err
	}
	if len(in.Options.Models) > 0 && summary.Rows > 0 {
		firstLine := summary.Models[0].FirstLine
		summary.Models = nil
		for _, model := range in.Options.Models {
			summary.Models = append(summary.Models, ModelUse{Name: model, FirstLine: firstLine, Rows: summary.Rows})
		}
	}
	for index := range summary.Models {
		summary.Models[index].Rows *= max(in.Options.Samples, 1)
	}
	summary.Rows = x.rowCount
	summary.SkippedRows *= in.Options.CountVariants()
	summary.Verbatim = false
	return summary, nil
}

// expandRow emits the variants of row: all samples of the first model, then those of the second, and so on.
func (x *variantExpander) expandRow(row Row) error {
	parsed := ParseLine(row.JSON)
	if f := cmp.Or(x.members.load(row.JSON), x.body.load(parsed.Body), x.checkOneChoice()); f != nil {
		return f.toInvalidError(row.Line)
	}
	bodyName := bodyMember
	if parsed.Skipped {
		bodyName = skippedMember
	}
	for _, model := range x.quotedModels {
		x.id = append(x.id[:0], parsed.CustomID[:len(parsed.CustomID)-1]...)
		if model != nil {
			x.body.set("model", model)
			x.bodyJSON = appendObject(x.bodyJSON[:0], x.body)
			x.members.set(bodyName, x.bodyJSON)
		}
		if len(x.quotedModels) > 1 {
			x.id = append(append(x.id, modelSeparator...), model[1:len(model)-1]...)
		}
		if err := x.emitSamples(row); err != nil {
			return err
		}
	}
	return nil
}

// checkOneChoice rejects samples together with n, since both would number barge_sample.
func (x *variantExpander) checkOneChoice() *fault {
	choiceCount, _ := strconv.ParseFloat(string(x.body.get("n")), 64)
	if x.Options.Samples > 1 && choiceCount > 1 {
		return newFault(CodeInvalidOption, `give either samples or an "n" above 1, not both`)
	}
	return nil
}

// emitSamples emits x.members once for each sample. x.id lacks the sample's number and the closing quote.
func (x *variantExpander) emitSamples(row Row) error {
	idLength := len(x.id)
	for sample := 1; sample <= max(x.Options.Samples, 1); sample++ {
		x.id = x.id[:idLength]
		if x.Options.Samples > 1 {
			x.id = fmt.Append(x.id, sampleSeparator, sample)
			x.members.set(sampleMember, strconv.AppendInt(nil, int64(sample), 10))
		}
		x.id = append(x.id, '"')
		x.members.set("custom_id", x.id)
		x.line = appendObject(x.line[:0], x.members)
		x.rowCount++
		x.generatedBytes += int64(len(x.line) - framingBytes)
		if f := x.checkLimits(); f != nil {
			return f.toInvalidError(row.Line)
		}
		if x.emit == nil {
			continue
		}
		if err := x.emit(Row{Number: x.rowCount, Line: row.Line, JSON: x.line}); err != nil {
			return err
		}
	}
	return nil
}

func (x *variantExpander) checkLimits() *fault {
	const cause = "with a row for each model and sample, "
	switch {
	case x.rowCount > x.Limits.Rows:
		return newFault(CodeTooManyRows, cause+"there are more rows than the limit of %d", x.Limits.Rows)
	case len(unquote(x.id)) > x.Limits.IDBytes:
		return newFault(CodeInvalidID, cause+"custom_id is longer than the limit of %d bytes", x.Limits.IDBytes)
	case x.generatedBytes/maxGrowth > x.Limits.FileBytes:
		return newFault(CodeFileTooLarge, cause+"the requests exceed %d times the input limit of %s",
			maxGrowth, formatBytes(x.Limits.FileBytes))
	}
	return nil
}
