package dispatch

import (
	"bytes"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol/endpoint"
)

// countSequences returns how many requests the replica of c counts for it, or 1 if that limits nothing.
func (c *call) countSequences(now time.Time) (count int) {
	if _, hasLimit := c.load.GetLimit(now); !hasLimit {
		return 1
	}
	for _, r := range c.rows {
		count += r.countSequences()
	}
	return count
}

// countSequences returns how many requests a server counts for r: one for each choice of each prompt.
func (r *row) countSequences() int {
	const maxCount = 4096
	body := r.line.Body
	count := int64(1)
	if bytes.Contains(body, []byte(`"n"`)) {
		count = min(max(gjson.GetBytes(body, "n").Int(), 1), maxCount)
	}
	var prompts gjson.Result
	switch r.line.URL {
	case endpoint.Embeddings:
		prompts = gjson.GetBytes(body, "input")
	case endpoint.Completions:
		prompts = gjson.GetBytes(body, "prompt")
	}
	if prompts.IsArray() && prompts.Get("0").Type != gjson.Number { // an array of token IDs is one prompt
		count *= max(prompts.Get("#").Int(), 1)
	}
	return int(min(count, maxCount))
}
