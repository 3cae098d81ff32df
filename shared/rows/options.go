package rows

import (
	"cmp"
	"encoding/json/jsontext"
	"unicode/utf8"

	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/schema"
)

// Options control how rows are converted to requests.
//
// Model, System and Params are defaults for rows that lack their own. In a file of batch lines, Model applies if no
// line names one, and a line with another model is rejected. PromptColumn, IDColumn and Template are rejected for such
// a file, since it has no columns.
type Options struct {
	Model        string         `json:"model,omitzero"`
	Endpoint     string         `json:"endpoint,omitzero"`
	PromptColumn string         `json:"prompt_column,omitzero"`
	IDColumn     string         `json:"id_column,omitzero"`
	Template     string         `json:"template,omitzero"`
	System       string         `json:"system,omitzero"`
	Params       jsontext.Value `json:"params,omitzero"`
	Schema       jsontext.Value `json:"schema,omitzero"`
	Limit        int            `json:"limit,omitzero"` // read only this many rows
	// SendExtraFields sends the fields of a file's short rows that are not known
	// request parameters. Without it, such a field rejects the file.
	SendExtraFields bool `json:"send_extra_fields,omitzero"`
	// NoHeader makes the first line of a delimited file a row. The columns are
	// column_1, column_2 and so on.
	NoHeader bool `json:"no_header,omitzero"`
	// Sheet names the sheet of a workbook. It is required if several visible sheets have data.
	Sheet string `json:"sheet,omitzero"`
	// Models runs each row on each of these models, whichever model the row names. It excludes Model.
	Models []string `json:"models,omitzero"`
	// Samples runs each row this many times on each model.
	Samples int `json:"samples,omitzero"`
	// ColumnPrefix replaces "barge_" in the names of the result columns. Read only validates it.
	ColumnPrefix string `json:"column_prefix,omitzero"`
	// EachFile is true if each row is a file, with a PathColumn and a ContentColumn. The content of an image or a PDF
	// is null, and its placeholder attaches the file. It is not a create field.
	EachFile bool `json:"-"`
}

// ChangesLines reports whether the options may change or reject a file of batch lines, which then has to be passed
// to Read again. It ignores Endpoint, which Summary.ResolveEndpoint checks.
func (o Options) ChangesLines() bool {
	return o.Model != "" || o.hasColumnOptions() || o.changesBodies() || o.Limit != 0 || o.hasVariants() ||
		o.ColumnPrefix != "" || o.Sheet != ""
}

func (o Options) hasColumnOptions() bool { return o.hasPromptOption() || o.IDColumn != "" }
func (o Options) hasPromptOption() bool  { return o.PromptColumn != "" || o.Template != "" }

func (o Options) changesBodies() bool {
	return o.System != "" || isSet(o.Params) || isSet(o.Schema)
}

func isSet(value []byte) bool { return len(value) > 0 && !isNull(trimSpace(value)) }

// getPromptField returns the body field that contains the prompt for the endpoint url.
func getPromptField(url string) string {
	switch url {
	case endpoint.Chat:
		return "messages"
	case endpoint.Completions, endpoint.Images, endpoint.ImageEdits:
		return "prompt"
	case endpoint.Rerank:
		return "query"
	case endpoint.Score:
		return "text_1"
	}
	return "input"
}

// newRequestBuilder validates the options, and encodes the values that they add to every row.
func newRequestBuilder(o Options, limits Limits) (*requestBuilder, *fault) {
	switch {
	case o.Limit < 0:
		return nil, newFault(CodeInvalidOption, "limit must be a positive number")
	case o.PromptColumn != "" && o.Template != "":
		return nil, newFault(CodeInvalidOption, "give a prompt column or a template, not both")
	case !utf8.ValidString(o.Model), !utf8.ValidString(o.Template), !utf8.ValidString(o.System):
		return nil, newFault(CodeInvalidOption, "the model, template and system prompt must be valid UTF-8")
	}
	b := &requestBuilder{promptColumn: cmp.Or(o.PromptColumn, "prompt")}
	if o.Model != "" {
		b.model = appendQuoted(nil, o.Model)
	}
	f := checkColumnPrefix(o.ColumnPrefix)
	if f == nil && o.Endpoint != "" {
		f = checkEndpoint(o.Endpoint)
	}
	if f == nil && o.Template != "" {
		b.template, f = parseTemplate("template", o.Template)
	}
	if b.template != nil && len(b.template.columns) == 0 {
		f = newFault(CodeInvalidOption, "the template names no column, so every row would be the same; "+
			"write {{column}} where a row's value goes")
	}
	if f == nil && o.System != "" {
		b.systemTemplate, f = parseTemplate("system", o.System)
	}
	if b.systemTemplate.hasAttachments() {
		f = newFault(CodeInvalidOption, "system cannot attach an image or a file; move that placeholder to the template")
	}
	if f == nil && o.EachFile && b.template != nil {
		b.prepareDocumentTemplates()
	}
	if f == nil && isSet(o.Params) {
		f = b.setParams(trimSpace(o.Params), limits)
	}
	if f == nil && isSet(o.Schema) {
		f = b.setSchema(trimSpace(o.Schema), limits)
	}
	return b, f
}

func (b *requestBuilder) setParams(params []byte, limits Limits) *fault {
	f := checkObject(params, limits.Depth)
	if f == nil {
		f = b.params.load(appendCompact(nil, params))
	}
	if f == nil {
		f = cmp.Or(checkNames(b.params, "model", "stream"), checkNoStream(b.params), checkNoBackground(b.params))
	}
	if f == nil && !jsontext.Value(params).IsValid() {
		f = newFault(CodeInvalidOption, "a field appears twice")
	}
	if f != nil {
		return newFault(CodeInvalidOption, "params: %s", f.message)
	}
	if b.model != nil && b.params.get("model") != nil {
		return newFault(CodeInvalidOption, "the model is given twice: by itself and in params")
	}
	return nil
}

func (b *requestBuilder) setSchema(document []byte, limits Limits) *fault {
	if f := checkObject(document, limits.Depth); f != nil {
		return newFault(CodeInvalidOption, "schema: %s", f.message)
	}
	compiled, err := schema.Compile(document)
	if err != nil {
		return newFault(CodeInvalidOption, "%v", err)
	}
	b.schemaMembers = []byte(`"name":"answer",`)
	if compiled.Strict() {
		b.schemaMembers = append(b.schemaMembers, `"strict":true,`...)
	}
	b.schemaMembers = appendCompact(append(b.schemaMembers, `"schema":`...), document)
	return nil
}
