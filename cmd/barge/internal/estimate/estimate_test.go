package estimate

import (
	"strings"
	"testing"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
)

func TestInputTokens(t *testing.T) {
	image := `{"type":"image_url","image_url":{"url":"data:image/png;base64,` + strings.Repeat("A", 9000) + `"}}`
	messages := `"messages":[{"role":"user","content":[{"type":"text","text":"1234"},` + image + `]}]`
	for fields, expected := range map[string]Model{
		`"prompt":"12345678"`: {InputTokens: 2},
		`"input":"日本語です"`:     {InputTokens: 5},
		`"input":[[7,8],[9]]`: {InputTokens: 3},
		messages:              {InputTokens: 5, UncountedMedia: 1},
	} {
		var estimator Estimator
		estimator.Add([]byte(`{"body":{"model":"m",` + fields + `}}`))
		actual := estimator.ListModels(config.Default(), endpoint.Chat)[0]
		if actual.InputTokens != expected.InputTokens || actual.UncountedMedia != expected.UncountedMedia {
			t.Errorf("%.80s: actual %+v, expected %+v", fields, actual, expected)
		}
	}
}

func TestRowWithoutMaxTokensMakesOutputUnbounded(t *testing.T) {
	var estimator Estimator
	bodies := []string{`"a","max_tokens":10,"n":3`, `"a","max_completion_tokens":5`, `"b"`, `"b","max_tokens":5`}
	for _, body := range bodies {
		estimator.Add([]byte(`{"body":{"model":` + body + `}}`))
	}
	models := estimator.ListModels(config.Default(), endpoint.Chat)
	bounded := models[0].MaxOutputTokens
	if bounded == nil || *bounded != 35 || models[1].MaxOutputTokens != nil {
		t.Errorf("actual %+v and %+v", models[0], models[1])
	}
}
