package main

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/barge/barge/e2e/fake"
)

// A rowProfile is a kind of batch: the content of its rows and of their responses.
type rowProfile struct {
	name, description string
	// rowCount is chosen so that a batch takes a second or two.
	rowCount int
	// lineBytes is the approximate length of a row in an OpenAI batch file. generateText fills it.
	lineBytes    int
	generateText func(p textGenerator, bytes int) string
	// reply depends only on the call's row, prompt and attempt, so checkResults can recompute it.
	reply fake.Script
	// modelCount, if above 1, is the number of models that the rows cycle through.
	modelCount int
	// With isEscaped the JSON is all ASCII, as Python writes it by default.
	isEscaped, isEmbeddings bool
}

// rowBytes is the length of a typical row.
const rowBytes = 600

var plainProfile = rowProfile{
	name:         "plain",
	description:  "rows of 600 bytes with short responses",
	rowCount:     20_000,
	lineBytes:    rowBytes,
	generateText: textGenerator.generateEnglish,
	reply:        replyShort,
}

var rowProfiles = []rowProfile{
	plainProfile,
	{
		name:         "long",
		description:  "rows of 100 KB",
		rowCount:     600,
		lineBytes:    100_000,
		generateText: textGenerator.generateEnglish,
		reply:        replyShort,
	},
	{
		name:         "essays",
		description:  "responses of 8 KB",
		rowCount:     6000,
		lineBytes:    rowBytes,
		generateText: textGenerator.generateEnglish,
		reply:        replyLong,
	},
	{
		name:         "embeddings",
		description:  "embeddings of 1,536 numbers",
		rowCount:     3000,
		lineBytes:    rowBytes,
		generateText: textGenerator.generateEnglish,
		reply:        replyEmbedding,
		isEmbeddings: true,
	},
	{
		name:         "unicode",
		description:  "3 KB of non-ASCII text each way",
		rowCount:     8000,
		lineBytes:    3000,
		generateText: textGenerator.generateNonASCII,
		reply:        replyEcho,
	},
	{
		name:         "escaped",
		description:  `the same, sent as \u escapes`,
		rowCount:     8000,
		lineBytes:    3000,
		generateText: textGenerator.generateNonASCII,
		reply:        replyEcho,
		isEscaped:    true,
	},
	{
		name:         "noise",
		description:  "20 KB of base64 each way",
		rowCount:     2000,
		lineBytes:    20_000,
		generateText: textGenerator.generateBase64,
		reply:        replyEcho,
	},
	{
		name:         "images",
		description:  "300 KB of base64 each way",
		rowCount:     200,
		lineBytes:    300_000,
		generateText: textGenerator.generateBase64,
		reply:        replyEcho,
	},
	{
		name:         "documents",
		description:  "rows of 4 KB on 200 documents, shuffled",
		rowCount:     10_000,
		lineBytes:    4000,
		generateText: generateDocumentPrompt,
		reply:        replyShort,
	},
	{
		name:         "models",
		description:  "500 models in one batch",
		rowCount:     20_000,
		lineBytes:    rowBytes,
		generateText: textGenerator.generateEnglish,
		reply:        replyShort,
		modelCount:   500,
	},
	{
		name:         "rejected",
		description:  "half the rows get 400",
		rowCount:     20_000,
		lineBytes:    rowBytes,
		generateText: textGenerator.generateEnglish,
		reply:        rejectHalf,
	},
	{
		name:         "retried",
		description:  "a fifth of the rows get one 500",
		rowCount:     20_000,
		lineBytes:    rowBytes,
		generateText: textGenerator.generateEnglish,
		reply:        failAFifthOnce,
	},
}

// hashRow returns a number below n that is deterministic for a row.
func hashRow(call fake.Call, n int) int { return int(crc32.ChecksumIEEE([]byte(call.Row)) % uint32(n)) }

func replyShort(call fake.Call) fake.Reply { return fake.Reply{Text: fake.ExpectedText(call.Row)} }

func replyEcho(call fake.Call) fake.Reply { return fake.Reply{Text: call.Prompt} }

func rejectHalf(call fake.Call) fake.Reply {
	if hashRow(call, 2) == 0 {
		return fake.Error(
			http.StatusBadRequest,
			"context_length_exceeded",
			fmt.Sprintf("The prompt has %d tokens.", 9000+hashRow(call, 9001)),
		)
	}
	return replyShort(call)
}

func failAFifthOnce(call fake.Call) fake.Reply {
	if call.Attempt == 1 && hashRow(call, 5) == 0 {
		return fake.Reply{Status: http.StatusInternalServerError}
	}
	return replyShort(call)
}

// Long responses are slices of a corpus, since generating each would take more CPU than the server does. The
// corpus is too large for a compressor to find repeats.
const corpusBytes = 32 << 20

var (
	textCorpus   = sync.OnceValue(func() string { return newTextGenerator("essays").generateEnglish(corpusBytes) })
	numberCorpus = sync.OnceValue(func() string {
		random := newTextGenerator("vectors").random
		var numbers []byte
		for len(numbers) < corpusBytes {
			numbers = append(strconv.AppendFloat(numbers, random.NormFloat64()/40, 'f', 9, 32), ',')
		}
		return string(numbers)
	})
)

func replyLong(call fake.Call) fake.Reply {
	const bytes = 8000
	return fake.Reply{Text: textCorpus()[hashRow(call, corpusBytes-bytes):][:bytes]}
}

func replyEmbedding(fake.Call) fake.Reply { return fake.Reply{Embed: generateVector} }

func generateVector(row string) string {
	const bytes = 1537 * 25 / 2 // a number has 12 bytes, and half of them a sign
	numbers := numberCorpus()[hashRow(fake.Call{Row: row}, corpusBytes-bytes):][:bytes]
	return "[" + numbers[strings.IndexByte(numbers, ',')+1:strings.LastIndexByte(numbers, ',')] + "]"
}

func generateDocumentPrompt(p textGenerator, bytes int) string {
	const documents, questionBytes = 200, 80
	return newTextGenerator(
		strconv.Itoa(p.random.IntN(documents)),
	).generateEnglish(bytes-questionBytes) +
		p.generateEnglish(
			questionBytes,
		)
}
