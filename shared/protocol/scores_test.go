package protocol

import (
	"errors"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol/endpoint"
)

func TestScoresAreFoundUnderAnyServersName(t *testing.T) {
	const scores = `[{"index":1,"score":0.9},{"index":0,"score":0.1}]`
	for _, endpointPath := range []string{endpoint.Rerank, endpoint.Score} {
		for _, name := range []string{"results", "data", "scores"} {
			samples := ExtractSamples(endpointPath, gjson.Parse(`{"`+name+`":`+scores+`}`))
			_, err := Inspect(endpointPath, BuildResponse(endpointPath, samples))
			if err != nil || samples[0].Text != scores {
				t.Errorf("%s with %s: the samples are %+v, and the error is %v", endpointPath, name, samples, err)
			}
		}
		if _, err := Inspect(endpointPath, []byte(`{"results":[]}`)); !errors.Is(err, ErrUnfinished) {
			t.Errorf("%s with no scores: the error is %v", endpointPath, err)
		}
	}
}
