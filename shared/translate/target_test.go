package translate_test

import (
	"strings"
	"testing"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

func TestValidateNamesTheSetting(t *testing.T) {
	for setting, target := range map[string]translate.Target{
		"server": {Server: "llamacpp"}, "max_tokens_field": {TokenLimitField: "limit"}, "sampling": {Sampling: "yes"},
	} {
		if err := target.Validate(); err == nil || !strings.HasPrefix(err.Error(), setting+" is ") {
			t.Errorf("%s: got %v", setting, err)
		}
	}
	if err := llamaCppTarget.Validate(); err != nil {
		t.Error(err)
	}
}

func TestRejectedTokenLimitFieldIsCorrectedOnce(t *testing.T) {
	unsupportedError := []byte(`{"error":{"message":"Unsupported parameter: 'max_tokens' is not supported ` +
		`with this model. Use 'max_completion_tokens' instead."}}`)
	tooLarge := []byte(`{"error":{"message":"'max_tokens' or 'max_completion_tokens' is too large: 9000."}}`)
	unknown := translate.Target{Dialect: protocol.OpenAI}
	corrected, ok := unknown.CorrectTokenLimitField(400, unsupportedError)
	if !ok || corrected.TokenLimitField != "max_completion_tokens" {
		t.Fatalf("got %+v, %v", corrected, ok)
	}
	if _, ok := corrected.CorrectTokenLimitField(400, unsupportedError); ok {
		t.Error("corrected twice")
	}
	if _, ok := unknown.CorrectTokenLimitField(400, tooLarge); ok {
		t.Error("corrected for a limit that was too large")
	}
	if _, ok := (translate.Target{Dialect: protocol.OpenAI, TokenLimitField: "max_tokens"}).CorrectTokenLimitField(400,
		unsupportedError); ok {
		t.Error("overrode the setting")
	}
}
