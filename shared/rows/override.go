package rows

import "slices"

// ParamsOverride replaces fields in the bodies of batch lines, whereas Options.Params adds only those that a row
// lacks. A field whose value is null is removed.
type ParamsOverride struct {
	params     object
	limits     Limits
	addedBytes int64

	// Buffers that are reused for each line.
	members, body  object
	bodyJSON, line []byte
}

// NewParamsOverride validates params, which is a JSON object or empty. Its error is an *InvalidError.
func NewParamsOverride(params []byte, limits Limits) (*ParamsOverride, error) {
	limits = limits.withDefaults()
	builder, f := newRequestBuilder(Options{Params: params}, limits)
	if f != nil {
		return nil, f.toInvalidError(0)
	}
	return &ParamsOverride{params: builder.params, limits: limits}, nil
}

// Apply returns line, which Read emitted, with the new fields. The result is valid until the next call. Its error is
// an *InvalidError.
func (o *ParamsOverride) Apply(line []byte) ([]byte, error) {
	if len(o.params) == 0 {
		return line, nil
	}
	parsed := ParseLine(line)
	if parsed.Skipped || !isObject(parsed.Body) {
		return line, nil
	}
	f := o.replaceFields(parsed)
	if f == nil {
		f = o.members.load(line)
	}
	if f != nil {
		return nil, f.toInvalidError(0)
	}
	o.members.set(bodyMember, o.bodyJSON)
	o.line = appendObject(o.line[:0], o.members)
	return o.line, nil
}

// replaceFields sets o.bodyJSON to the new body of line.
func (o *ParamsOverride) replaceFields(line Line) *fault {
	if o.hasParam("messages") || o.hasParam(getPromptField(line.URL)) {
		return newFault(CodeInvalidOption, "params cannot set the prompt, which comes from each row")
	}
	if line.CheckSchema && (o.hasParam("response_format") || o.hasParam("text")) {
		return newFault(CodeInvalidOption, "params cannot replace the response format, which holds the batch's schema")
	}
	if f := o.body.load(line.Body); f != nil {
		return f
	}
	for _, param := range o.params {
		if isNull(param.value) {
			o.body.remove(string(param.name))
		} else {
			o.body.set(string(param.name), param.value)
		}
	}
	if o.hasParam("model") {
		if _, f := checkBody(o.body); f != nil {
			return f
		}
	}
	o.bodyJSON = appendObject(o.bodyJSON[:0], o.body)
	o.addedBytes += int64(len(o.bodyJSON) - len(line.Body))
	switch {
	case int64(len(o.bodyJSON)) >= o.limits.RowBytes:
		return newRowTooLargeFault(o.limits.RowBytes)
	case o.addedBytes > o.limits.FileBytes:
		return newFault(CodeFileTooLarge, "params add more than the input limit of %s", formatBytes(o.limits.FileBytes))
	}
	return nil
}

// hasParam is true also for a field whose value is null.
func (o *ParamsOverride) hasParam(name string) bool {
	return slices.ContainsFunc(o.params, func(param member) bool { return param.is(name) })
}
