package rows

import "fmt"

// registerID validates value, an id as raw JSON, and records that line uses it.
func (p *parser) registerID(value []byte, line int) *fault {
	id := value
	switch {
	case value == nil:
		return newFault(CodeMissingID, "custom_id is missing")
	case isString(value):
		id = unquote(value)
	case !isNumber(value):
		return newFault(CodeInvalidID, "custom_id must be a string or a number")
	}
	if len(id) == 0 {
		return newFault(CodeMissingID, "custom_id is empty")
	}
	if len(id) > p.Limits.IDBytes {
		return newFault(CodeInvalidID, "custom_id is longer than the limit of %d bytes", p.Limits.IDBytes)
	}
	first, isDuplicate := p.ids.add(id, line)
	if !isDuplicate {
		return nil
	}
	return newFault(CodeDuplicateID, "duplicate custom_id %s: %s has it too", quoteText(id), p.formatPosition(first))
}

// registerURL validates value, a row's url as raw JSON, against the endpoint of the earlier rows.
func (p *parser) registerURL(value []byte, line int) *fault {
	if value == nil {
		return nil
	}
	if !isString(value) {
		return newFault(CodeInvalidURL, "url must be a string")
	}
	return p.registerEndpoint(internEndpoint(unquote(value)), line)
}

func (p *parser) registerEndpoint(url string, line int) *fault {
	if url != "" && url == p.summary.Endpoint {
		return nil
	}
	if f := checkEndpoint(url); f != nil {
		return f
	}
	if p.Options.Endpoint != "" && url != p.Options.Endpoint {
		return newFault(CodeURLMismatch, "url is %s, but the batch's endpoint is %s", url, p.Options.Endpoint)
	}
	if p.summary.Endpoint != "" {
		return newFault(
			CodeURLMismatch,
			"url is %s, but %s has %s; a batch has one endpoint",
			url,
			p.formatPosition(p.endpointLine),
			p.summary.Endpoint,
		)
	}
	p.summary.Endpoint = url
	p.endpointLine = line
	return nil
}

func (p *parser) registerModel(name []byte, line int) *fault {
	index, known := p.modelIndexes[string(name)]
	if !known {
		index = len(p.modelIndexes)
		if index == p.Limits.Models {
			return newFatalFault(CodeTooManyModels, "the rows name more models than the limit of %d", p.Limits.Models)
		}
		p.modelIndexes[string(name)] = index
		p.summary.Models = append(p.summary.Models, ModelUse{Name: string(name), FirstLine: line})
	}
	p.summary.Models[index].Rows++
	return nil
}

func (p *parser) formatPosition(line int) string {
	if p.Format != FormatAuto {
		return formatRequestIndex(line)
	}
	return fmt.Sprintf("line %d", line)
}
