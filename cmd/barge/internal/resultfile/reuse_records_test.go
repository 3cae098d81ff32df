package resultfile

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/rows"
)

// takeAll returns the choices that previous, in which HASH stands for the hash of
// requestBody, gives to successive rows with that body.
func takeAll(t *testing.T, previous, requestBody string) (choices string) {
	t.Helper()
	previous = strings.ReplaceAll(previous, "HASH", rows.RequestHash(endpoint.Chat, []byte(requestBody)))
	found, err := matchRows(t, previous, `{"custom_id":"a","body":`+requestBody+`}`, 5)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range found {
		choices += gjson.GetBytes(line.Response.Body, "choices.#.message.content").Raw
	}
	return choices
}

func TestCSVLinesAreGroupedIntoWholeResults(t *testing.T) {
	encodeCSV := func(lines ...string) string {
		const header = "barge_id,barge_sample,barge_answer,barge_status,barge_request_hash,barge_route_hash\n"
		return header + strings.Join(lines, ",succeeded,HASH\n") + ",succeeded,HASH\n"
	}
	for previous, expected := range map[string]string{
		encodeCSV("a,3,z", "b,1,p", "a,1,x", "b,3,r", "b,2,q", "a,2,y"): `["x","y","z"]["p","q","r"]`, // sorted
		encodeCSV("a,1,x", "a,2,y", "a,3,z", "a,1,p", "a,2,q", "a,3,r"): `["x","y","z"]["p","q","r"]`, // joined
		encodeCSV("a,1,x"):          `["x"]`, // the server ignored n
		encodeCSV("a,1,x", "a,3,z"): "",
		encodeCSV("a,1,x", "a,2,y"): "",
		encodeCSV("a,2,y"):          "",
	} {
		actual := takeAll(t, previous, `{"model":"m","n":3}`)
		if actual != expected {
			t.Errorf("%s: actual %s", previous, actual)
		}
	}
}

func TestOutputsWithoutRouteHashes(t *testing.T) {
	const header = "barge_id,barge_status,barge_answer,barge_finish_reason,barge_model,barge_request_hash\n"
	encodeJSONL := func(responseBody, isFallback string) string {
		return `{"custom_id":"a","response":{"status_code":200,"body":` + responseBody + `},"error":null,` +
			`"generation":{"fallback":` + isFallback + `,"request_hash":"HASH"}}`
	}
	const finished = `{"choices":[{"message":{"content":"x"},"finish_reason":"stop"}]}`
	for _, test := range []struct{ previous, requestBody, expected string }{
		{header + "a,succeeded,x,stop,m,HASH", `{"model":"m"}`, `["x"]`},
		{header + "a,succeeded,x,stop,m,HASH", `{"model":"m","n":4}`, ""},
		{header + "a,succeeded,x,stop,spare,HASH", `{"model":"m"}`, ""},
		{header + "a,succeeded,x,error,m,HASH", `{"model":"m"}`, ""},
		{header + "a,succeeded,,,m,HASH", `{"model":"m"}`, ""},
		{
			header + "a,succeeded,,,m,HASH\nb,succeeded,x,stop,m,HASH", `{"model":"m","temperature":0}`,
			strings.Repeat(`["x"]`, 5),
		},
		{encodeJSONL(finished, "false"), `{"model":"m"}`, `["x"]`},
		{encodeJSONL(finished, "true"), `{"model":"m"}`, ""},
		{encodeJSONL(`{}`, "false"), `{"model":"m"}`, ""},
	} {
		actual := takeAll(t, test.previous, test.requestBody)
		if actual != test.expected {
			t.Errorf("%+v: actual %s", test, actual)
		}
	}
}
