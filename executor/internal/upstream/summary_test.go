package upstream

import (
	"bytes"
	"encoding/json"

	"testing"

	"github.com/barge/barge/shared/batch"
)

func TestUsageAndTierAreReadAtTheTopLevel(t *testing.T) {
	const (
		request = `{"cache_control":{"ttl":"1h"}}`
		nested  = `{"choices":[{"usage":{"prompt_tokens":99},"service_tier":"priority"}],`
	)
	for members, expected := range map[string]struct {
		usage batch.Usage
		tier  batch.Tier
	}{
		`"usage":{"prompt_tokens":1},"service_tier":"flex"`:    {batch.Usage{Input: 1}, batch.TierFlex},
		`"usage":{"input_tokens":1,"speed":"fast"}`:            {batch.Usage{Input: 1}, batch.TierPriority},
		`"usage":{"input_tokens":1,"service_tier":"priority"}`: {usage: batch.Usage{Input: 1}}, // prepaid
		`"usage":{"cache_creation_input_tokens":1}`: {
			usage: batch.Usage{Input: 1, CacheWrite: 1, CacheWrite1h: 1},
		},
		`"usage":{"cache_creation_input_tokens":1,"cache_creation":{"ephemeral_1h_input_tokens":0}}`: {
			usage: batch.Usage{Input: 1, CacheWrite: 1},
		},
	} {
		summary, _ := summarizeResponse([]byte(nested + members + "}"))
		var actual Outcome
		actual.setUsage(summary, []byte(request))
		if actual.Usage != expected.usage || actual.Tier != expected.tier {
			t.Errorf("%s: %+v in tier %d, expected %+v", members, actual.Usage, actual.Tier, expected)
		}
	}
}

func FuzzSummaryAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` {"usage":{"prompt_tokens":1},"error":"x"} `, `{"a":1,}`, `{"a":"\xff"}`, `{"a"`, `{} x`, `1`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		before := bytes.Clone(body)
		_, ok := summarizeResponse(body)
		if expected := json.Valid(body) && bytes.TrimSpace(body)[0] == '{'; ok != expected || !bytes.Equal(body, before) {
			t.Fatalf("%q: %t, expected %t", before, ok, expected)
		}
	})
}
