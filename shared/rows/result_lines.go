package rows

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// isResultLines matches a batch's output in JSONL, whether Barge or OpenAI wrote it.
func isResultLines(_ string, head []byte) bool {
	return bytes.HasPrefix(head, []byte(`{"id":"batch_req_`)) || bytes.HasPrefix(head, []byte(`{"id": "batch_req_`))
}

// readResultLines makes a row of each sample of each result, if the options use a result column. Otherwise the lines
// are a data set like any other.
func (p *parser) readResultLines() {
	isResultColumn := func(name string) bool {
		name = strings.ToLower(name)
		// For a name such as a_answer, the error then lists the result columns.
		isUnknown := !strings.ContainsAny(name, ".[") && !bytes.Contains(bytes.ToLower(p.text.head), []byte(`"`+name+`"`))
		return strings.HasPrefix(name, defaultColumnPrefix) || isUnknown && strings.Contains(name, "_")
	}
	if !slices.ContainsFunc(p.builder.listUsedColumns(), isResultColumn) {
		p.readJSONL()
		return
	}
	state := jsonlState{kind: kindDataSet}
	lines := p.text.newLineReader('\n', p.Limits.RowBytes)
	for !p.isStopped && lines.next() {
		text := trimSpace(lines.text)
		if len(text) == 0 {
			lines.blankCount++
		} else if f := checkObject(text, p.Limits.Depth); f != nil {
			p.finishRow(lines.number, 0, nil, f)
		} else {
			p.readResultLine(&state, gjson.ParseBytes(text), lines.number)
		}
	}
	if f := lines.checkLimits(); f != nil {
		p.reject(lines.number, f)
	}
}

// readResultLine converts the samples of resultLine to rows with the main columns of a result table.
func (p *parser) readResultLine(state *jsonlState, resultLine gjson.Result, line int) {
	response := resultLine.Get("response")
	body := response.Get("body")
	status := "succeeded"
	if resultLine.Get("error").IsObject() || response.Get("status_code").Int()/100 != 2 {
		status = "failed"
	}
	for index, sample := range protocol.ExtractSamples(detectEndpoint(body), body) {
		var row object
		row.set("custom_id", appendQuoted(nil, resultLine.Get("custom_id").String()))
		row.set("barge_status", appendQuoted(nil, status))
		row.set("barge_answer", appendQuoted(nil, sample.Text))
		row.set("barge_finish_reason", appendQuoted(nil, sample.FinishReason))
		row.set("barge_model", appendQuoted(nil, resultLine.Get("generation.model").Str))
		row.set("barge_sample", strconv.AppendInt(nil, int64(index+1), 10))
		if !p.readJSONRow(state, appendObject(nil, row), line, 0) {
			return
		}
	}
}

// detectEndpoint returns the endpoint that responds with a body like this one.
func detectEndpoint(body gjson.Result) string {
	switch {
	case body.Get("choices.0.text").Exists():
		return endpoint.Completions
	case body.Get("output").IsArray():
		return endpoint.Responses
	case body.Get("content").IsArray():
		return endpoint.Messages
	case body.Get("data.0.embedding").Exists():
		return endpoint.Embeddings
	case body.Get("data").IsArray():
		return endpoint.Images
	case body.Get("results").IsArray():
		return endpoint.Moderations
	}
	return endpoint.Chat
}
