package rows

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/barge/barge/shared/protocol/endpoint"
)

var anthropicID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// convertAnthropicRow converts {custom_id, params} to a batch line. Invalid params do not reject the batch: the
// row is counted under the model "".
func (p *parser) convertAnthropicRow(line int) ([]byte, *fault) {
	id := p.row.get("custom_id")
	if id != nil && (!isString(id) || !anthropicID.Match(unquote(id))) {
		return nil, newFault(CodeInvalidID, "custom_id must be a string that matches %s", anthropicID)
	}
	if f := cmp.Or(checkNames(p.row, "custom_id", "params"), p.registerID(id, line)); f != nil {
		return nil, f
	}
	params := p.row.get("params")
	if params == nil {
		params = []byte("null")
	}
	model, _ := checkParams(params, &p.body)
	p.summary.Endpoint = endpoint.Messages
	p.builder.line = append(append(appendLineStart(p.builder.line[:0], id, endpoint.Messages, false), params...), '}')
	return p.builder.line, p.registerModel(model, line)
}

// CheckParams returns the error with which Anthropic's batch API rejects body for every model, or nil. Exactly
// those rows have the model "" in a Summary and from ParseLine. The upstream validates everything else.
func CheckParams(body []byte) error {
	if _, f := checkParams(body, new(object)); f != nil {
		return errors.New(strings.Replace(f.message, "body.", "params.", 1))
	}
	return nil
}

func checkParams(params []byte, body *object) ([]byte, *fault) {
	if !isObject(params) {
		return nil, newFault(CodeInvalidRequest, "params must be a JSON object")
	}
	if f := body.load(params); f != nil {
		return nil, f
	}
	model, f := checkBody(*body)
	switch messages := body.get("messages"); {
	case f != nil:
		return nil, f
	case !isArray(messages) || isBlank(messages):
		return nil, newFault(CodeMissingPrompt, "params.messages must be an array of at least one message")
	case !isTokenLimit(body.get("max_tokens")):
		return nil, newFault(CodeInvalidRequest, "params.max_tokens must be a whole number, at least 1")
	case body.get("speed") != nil:
		return nil, newFault(CodeInvalidRequest, "params.speed cannot be used in a batch")
	}
	return model, nil
}

func isTokenLimit(value []byte) bool {
	limit, err := strconv.ParseFloat(string(value), 64)
	return err == nil && limit >= 1 && limit == math.Trunc(limit)
}
