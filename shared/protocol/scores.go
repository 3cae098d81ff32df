package protocol

import "github.com/tidwall/gjson"

// findScores returns the payload of a response from endpoint.Rerank or endpoint.Score. Servers name it differently.
func findScores(response gjson.Result) gjson.Result {
	for _, name := range []string{"results", "data", "scores"} {
		if scores := response.Get(name); scores.IsArray() && scores.Get("0").Exists() {
			return scores
		}
	}
	return gjson.Result{}
}

func checkScores(response gjson.Result) error {
	if !findScores(response).Exists() {
		return newUnfinishedError(`it has no "results", "data" or "scores"`)
	}
	return nil
}
