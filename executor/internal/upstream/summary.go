package upstream

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"io"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
)

// responseSummary holds the top-level members that are read from every response.
type responseSummary struct {
	usage    protocol.UsageReport
	tier     batch.Tier // of the top-level service_tier
	hasError bool
}

type scanner struct {
	input   bytes.Buffer // a Decoder reads a bytes.Buffer without copying
	decoder jsontext.Decoder
}

var (
	scannerPool    = sync.Pool{New: func() any { return new(scanner) }}
	lenientOptions = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}
)

// summarizeResponse reads the summary and, in the same pass, checks that body is one JSON object.
func summarizeResponse(body []byte) (summary responseSummary, isObject bool) {
	s, _ := scannerPool.Get().(*scanner)
	defer scannerPool.Put(s)
	s.input = *bytes.NewBuffer(body)
	d := &s.decoder
	d.Reset(&s.input, lenientOptions...)
	if token, err := d.ReadToken(); err != nil || token.Kind() != '{' {
		return responseSummary{}, false
	}
	for d.PeekKind() == '"' {
		name, err := d.ReadValue()
		if err != nil {
			return responseSummary{}, false
		}
		isUsage := string(name) == `"usage"`
		isTier := string(name) == `"service_tier"`
		isError := string(name) == `"error"`
		value, err := d.ReadValue()
		switch {
		case err != nil:
			return responseSummary{}, false
		case isUsage:
			summary.usage = protocol.ReadUsage(gjson.ParseBytes(value))
		case isTier:
			summary.tier = protocol.ParseTier(gjson.ParseBytes(value).Str)
		case isError:
			summary.hasError = protocol.HoldsError(gjson.ParseBytes(value))
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return responseSummary{}, false
	}
	_, err := d.ReadToken()
	return summary, errors.Is(err, io.EOF)
}

// setUsage sets the usage and the tier of o from the response to requestBody.
func (o *Outcome) setUsage(summary responseSummary, requestBody []byte) {
	o.Usage = summary.usage.Usage
	o.Tier = cmp.Or(summary.usage.Tier, summary.tier)
	if o.Usage.CacheWrite > 0 && !summary.usage.HasWriteLifetimes && protocol.RequestsLongCacheLifetime(requestBody) {
		o.Usage.CacheWrite1h = o.Usage.CacheWrite
	}
}
