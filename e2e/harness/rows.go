package harness

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/barge/barge/e2e/fake"
)

// Chat is the endpoint of the rows built here, and Model is the default model of tests.
const (
	Chat  = "/v1/chat/completions"
	Model = "m"
)

// IDs returns prefix-1 to prefix-count. With the prefix "row" they equal the ids that Barge generates.
func IDs(prefix string, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = prefix + "-" + strconv.Itoa(i+1)
	}
	return ids
}

// Prompt returns a prompt that the fake upstream counts under id.
func Prompt(id string) string { return "Question " + fake.Tag(id) }

// Line returns one line of an OpenAI batch file, with its line break.
func Line(id, endpoint, body string) string {
	return `{"custom_id":` + Quote(id) + `,"method":"POST","url":` + Quote(endpoint) + `,"body":` + body + "}\n"
}

// ChatBody returns a chat request with one user message.
func ChatBody(model, prompt string) string {
	return `{"model":` + Quote(model) + `,"messages":[{"role":"user","content":` + Quote(prompt) + `}]}`
}

// Lines returns an OpenAI batch file with one chat row for each id.
func Lines(model string, ids ...string) string {
	var file strings.Builder
	for _, id := range ids {
		file.WriteString(Line(id, Chat, ChatBody(model, Prompt(id))))
	}
	return file.String()
}

// Inline returns a batch with one short row for each id.
func Inline(model string, ids ...string) NewBatch {
	batch := NewBatch{Model: model}
	for _, id := range ids {
		batch.Requests = append(batch.Requests, json.RawMessage(`{"custom_id":`+Quote(id)+`,"prompt":`+Quote(Prompt(id))+`}`))
	}
	return batch
}

// InlineAtTemperatureZero is Inline with deterministic rows. A row with an id such as "a.2" repeats the request of "a".
func InlineAtTemperatureZero(ids ...string) NewBatch {
	batch := NewBatch{Model: Model, Params: json.RawMessage(`{"temperature":0}`)}
	for _, id := range ids {
		prompt := Prompt(TrimRepeatNumber(id))
		batch.Requests = append(batch.Requests, json.RawMessage(`{"custom_id":`+Quote(id)+`,"prompt":`+Quote(prompt)+`}`))
	}
	return batch
}

// TrimRepeatNumber returns the id of the row whose request the row id repeats, or else id.
func TrimRepeatNumber(id string) string {
	originalID, _, _ := strings.Cut(id, ".")
	return originalID
}

// Quote returns text as a JSON string.
func Quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}
