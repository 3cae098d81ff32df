package main

import (
	"fmt"
	"strings"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// A promptSet describes chat rows that each ask a question on one of several documents, in random order.
type promptSet struct {
	rowCount, questionBytes      int
	documentCount, documentBytes int // 0 for rows that share nothing
	maxTokens                    int // 0 for no limit
}

// generateInput returns a batch file. Different seeds share no document.
func (p promptSet) generateInput(seed string) input {
	ids := harness.IDs("row", p.rowCount)
	generator := newTextGenerator(seed)
	documents := make([]string, max(p.documentCount, 1))
	for i := range documents {
		documents[i] = generator.generateEnglish(p.documentBytes)
	}
	tokenLimit := ""
	if p.maxTokens > 0 {
		tokenLimit = fmt.Sprintf(`"max_tokens":%d,`, p.maxTokens)
	}
	var file strings.Builder
	for row, pick := range generator.random.Perm(len(ids)) {
		body := fmt.Sprintf(
			`{"model":%q,%s"messages":[{"role":"system","content":%q},{"role":"user","content":%q}]}`,
			harness.Model,
			tokenLimit,
			documents[pick%len(documents)],
			generator.generateEnglish(p.questionBytes)+fake.Tag(ids[row]),
		)
		file.WriteString(harness.Line(ids[row], harness.Chat, body))
	}
	return input{ids: ids, text: file.String(), send: (*harness.Client).Submit}
}
