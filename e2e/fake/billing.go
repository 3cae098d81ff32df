package fake

import (
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/internal/billingmodel"
)

// BatchHeader identifies the provider batch of a call.
const BatchHeader = "Fake-Batch"

// Billed returns a script that bills each chat or message with meter, and responds once its prefill has ended.
func Billed(meter *billingmodel.Meter) Script {
	return func(call Call) Reply {
		request := billingmodel.Request{Path: call.Path, Body: call.Body, Batch: call.Header.Get(BatchHeader)}
		usageMembers, err := meter.Bill(request)
		if err != nil {
			return Error(http.StatusBadRequest, "invalid_request_error", err.Error())
		}
		body := string(Reply{}.appendBody(nil, selectEncoder(call.Path), call, false))
		reply := Reply{Body: strings.Replace(body, `"usage":`+gjson.Get(body, "usage").Raw, usageMembers, 1)}
		if request.Batch == "" {
			reply.Delay = meter.Prefill
		}
		return reply
	}
}
