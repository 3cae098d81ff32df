package rows

import (
	"testing"

	"github.com/barge/barge/shared/protocol/endpoint"
)

func TestParseLine(t *testing.T) {
	line := ParseLine(
		[]byte(
			` { "source": "wiki", "b\u006fdy" : {"x": {"model": "no"}, "model": "org\/m"}, "url": "\/v1\/embeddings",` +
				` "custom_id": 9007199254740993 }` + "\r",
		),
	)
	assertEqual(t, []string{string(line.CustomID), line.URL, line.Model, string(line.Body), string(line.Source)},
		`"9007199254740993"`, endpoint.Embeddings, "org/m", `{"x": {"model": "no"}, "model": "org\/m"}`, "")
}

func TestAppendPlain(t *testing.T) {
	line := `{"custom_id": 1, "body": {"input": "a b` + "\u2028\u2029\u0085’" + `"}, "source": {"a": 1},` +
		` "barge_check_schema": true}`
	assertEqual(t, []string{string(AppendPlain([]byte("> "), []byte(line), endpoint.Embeddings))},
		`> {"custom_id":"1","method":"POST","url":"/v1/embeddings","body":{"input":"a b\u2028\u2029\u0085’"}}`)
}

func TestAppendRequestKeepsTheBodyAndItsCheck(t *testing.T) {
	line := ParseLine([]byte(`{"custom_id": 1, "body": {"model": "m"}, "source": {"a": 1}, "barge_check_schema": true}`))
	assertEqual(t, []string{string(line.AppendRequest(nil, endpoint.Chat))},
		`{"custom_id":"1","method":"POST","url":"/v1/chat/completions","body":{"model": "m"},"barge_check_schema":true}`)
}

func TestRequestHashNeverChanges(t *testing.T) {
	// printf '/v1/chat/completions\n{"model":"m"}' | sha256sum | cut -c1-32
	assertEqual(t, []string{RequestHash(endpoint.Chat, []byte(`{"model":"m"}`))}, "791db6c09b550ef0773864680a6c1343")
}
