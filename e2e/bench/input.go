package main

import (
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// input is a batch's rows, ready to send.
type input struct {
	ids  []string
	text string
	// send submits text and returns the created batch.
	send func(client *harness.Client, text string) harness.Batch
}

// generateBatchFile returns n rows of plainProfile as an OpenAI batch file.
func generateBatchFile(prefix string, n int) input {
	return plainProfile.generateRows(prefix, n).toBatchFile()
}

// A rowSet is rows of one profile, which can be formatted for any interface.
type rowSet struct {
	rowProfile
	ids, prompts []string
	model        string
}

// generateRows returns n rows. They are deterministic for a prefix.
func (s rowProfile) generateRows(prefix string, n int) rowSet {
	rows := rowSet{rowProfile: s, ids: harness.IDs(prefix, n), prompts: make([]string, n), model: harness.Model}
	generator := newTextGenerator(prefix)
	for i, id := range rows.ids {
		tag := " " + fake.Tag(id)
		frame := harness.Line(id, harness.Chat, harness.ChatBody(harness.Model, tag))
		rows.prompts[i] = s.generateText(generator, s.lineBytes-len(frame)) + tag
	}
	return rows
}

func (s rowProfile) endpoint() string {
	if s.isEmbeddings {
		return "/v1/embeddings"
	}
	return harness.Chat
}

func (s rowSet) formatBody(row int) string {
	model := s.model
	if s.modelCount > 1 {
		model += strconv.Itoa(row % s.modelCount)
	}
	if s.isEmbeddings {
		return `{"model":` + harness.Quote(model) + `,"input":` + harness.Quote(s.prompts[row]) + `}`
	}
	body := harness.ChatBody(model, s.prompts[row])
	if s.isEscaped {
		return escapeNonASCII(body)
	}
	return body
}

func escapeNonASCII(text string) string {
	var escaped []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			escaped = append(escaped, byte(unit))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return string(escaped)
}

// formatJSONL returns an OpenAI batch file.
func (s rowSet) formatJSONL() string {
	var text strings.Builder
	text.Grow(len(s.ids) * s.lineBytes)
	for row, id := range s.ids {
		text.WriteString(harness.Line(id, s.endpoint(), s.formatBody(row)))
	}
	return text.String()
}

func (s rowSet) toBatchFile() input {
	create := harness.NewBatch{Endpoint: s.endpoint(), Window: "24h"}
	return input{ids: s.ids, text: s.formatJSONL(), send: uploadAndCreate("rows.jsonl", create)}
}

func uploadAndCreate(name string, create harness.NewBatch) func(*harness.Client, string) harness.Batch {
	return func(client *harness.Client, text string) harness.Batch {
		create.InputFileID = client.Upload(name, text)
		return client.Create(create)
	}
}

// formatInline returns the body of POST /v1/batches.
func (s rowSet) formatInline() string {
	requests := make([]string, len(s.ids))
	for row, id := range s.ids {
		requests[row] = `{"custom_id":"` + id + `","body":` + s.formatBody(row) + `}`
	}
	return `{"endpoint":"` + s.endpoint() + `","requests":[` + strings.Join(requests, ",") + `]}`
}

// formatMessageBatch returns the body of POST /v1/messages/batches.
func (s rowSet) formatMessageBatch() string {
	requests := make([]string, len(s.ids))
	for row, id := range s.ids {
		requests[row] = `{"custom_id":"` + id + `","params":{"max_tokens":64,` + s.formatBody(row)[1:] + `}`
	}
	return `{"requests":[` + strings.Join(requests, ",") + `]}`
}

// formatCSV returns a CSV file, which has no model column.
func (s rowSet) formatCSV() string {
	records := [][]string{{"custom_id", "prompt"}}
	for row, id := range s.ids {
		records = append(records, []string{id, s.prompts[row]})
	}
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(records) // a Builder never fails
	return text.String()
}
