package protocol

import (
	"fmt"
	"strings"
	"testing"
)

func TestIsPromptTruncated(t *testing.T) {
	prose := strings.Repeat("The river carries barges toward distant harbours. ", 900) // 6,300 words in 45 KB
	indent := strings.Repeat(" ", 40)
	const chat = `{"messages":[{"role":"user","content":[%s]}]}`
	textPart := fmt.Sprintf(`{"type":"text","text":%q}`, prose)
	for name, test := range map[string]struct {
		body        string
		inputTokens int64
		expected    bool
	}{
		"context of 2048":        {fmt.Sprintf(chat, textPart), 2050, true},
		"context of 4096":        {fmt.Sprintf(`{"input":%q}`, prose), 4096, true},
		"one token for one word": {fmt.Sprintf(chat, textPart), 6300, false},
		"no usage":               {fmt.Sprintf(chat, textPart), 0, false},
		"Chinese":                {fmt.Sprintf(`{"prompt":%q}`, strings.Repeat("河流", 10_000)), 2050, true},
		"indentation":            {fmt.Sprintf(`{"prompt":%q}`, strings.Repeat("a"+indent, 500)), 1000, false},
		"attachment":             {fmt.Sprintf(chat, fmt.Sprintf(`{"file":{"file_data":%q}}`, prose)), 2050, false},
		"reasoning":              {fmt.Sprintf(`{"input":[{"type":"reasoning","content":[%s]}]}`, textPart), 2050, false},
	} {
		if actual := IsPromptTruncated([]byte(test.body), test.inputTokens); actual != test.expected {
			t.Errorf("%s: got %v", name, actual)
		}
	}
}
