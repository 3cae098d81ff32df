package protocol

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
)

var expectedUsageByObject = map[string]batch.Usage{
	`{"prompt_tokens":10,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":4,"cache_write_tokens":1},` +
		`"completion_tokens_details":{"reasoning_tokens":2}}`: {Input: 10, Cached: 4, CacheWrite: 1, Output: 5, Reasoning: 2},
	`{"input_tokens":10,"output_tokens":5,"total_tokens":15,"input_tokens_details":{"cache_write_tokens":6,` +
		`"cache_write_tokens_details":{"ttl_12h_tokens":2}}}`: {Input: 10, CacheWrite: 6, CacheWrite1h: 2, Output: 5},
	`{"input_tokens":3,"cache_read_input_tokens":4,"cache_creation_input_tokens":3,` +
		`"cache_creation":{"ephemeral_1h_input_tokens":1}}`: {Input: 10, Cached: 4, CacheWrite: 3, CacheWrite1h: 1},
	`{"output_tokens":5,"output_tokens_details":{"thinking_tokens":2}}`: {Output: 5, Reasoning: 2},

	`{"prompt_tokens":10,"cache_read_input_tokens":4,"prompt_tokens_details":null}`: {Input: 10, Cached: 4},
	`{"prompt_tokens":9,"completion_tokens":1,"total_tokens":103}`:                  {Input: 9, Output: 94, Reasoning: 93},

	`{"total_tokens":7}`:                                      {Input: 7},
	`{"prompt_tokens":5,"total_tokens":1e18}`:                 {Input: 5},
	`{"prompt_tokens":5,"prompt_cache_hit_tokens":900}`:       {Input: 5, Cached: 5},
	`{"prompt_tokens":5,"cached_tokens":-1}`:                  {Input: 5},
	`{"prompt_tokens":-1,"completion_tokens":5}`:              {},
	`{"prompt_tokens":5,"completion_tokens":1e30}`:            {},
	`{"input_tokens":5,"output_tokens":18446744073709551615}`: {},
	`null`: {},
}

func TestUsageIsReadInEveryFormat(t *testing.T) {
	for object, expected := range expectedUsageByObject {
		if actual := ReadUsage(gjson.Parse(object)).Usage; actual != expected {
			t.Errorf("%s: %+v, expected %+v", object, actual, expected)
		}
	}
}

func FuzzUsageIsConsistent(f *testing.F) {
	for object := range expectedUsageByObject {
		f.Add(object)
	}
	f.Fuzz(func(t *testing.T, object string) {
		u := ReadUsage(gjson.Parse(object))
		if min(u.Input-u.Cached-u.CacheWrite, u.Cached, u.CacheWrite-u.CacheWrite1h, u.CacheWrite1h, u.Reasoning,
			u.Output-u.Reasoning) < 0 {
			t.Errorf("%s: %+v", object, u)
		}
	})
}
