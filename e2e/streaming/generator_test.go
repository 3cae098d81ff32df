package streaming_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/barge/barge/e2e/harness"
)

// generation is one random response, as a plain body and as the data of its events.
type generation struct {
	*rand.Rand
	plain  string
	events []string
}

func generate(path string, seed uint64) *generation {
	g := &generation{Rand: rand.New(rand.NewPCG(seed, 0))}
	switch path {
	case harness.Chat:
		g.generateCompletion("chat.completion", "chat.completion.chunk", g.generateChatChoice)
	case completions:
		g.generateCompletion("text_completion", "text_completion", g.generateTextChoice)
	case responses:
		g.generateResponse()
	default:
		g.generateMessage()
	}
	return g
}

func (g *generation) addEvent(format string, args ...any) {
	g.events = append(g.events, fmt.Sprintf(format, args...))
}

func (g *generation) generateText() string {
	words := []string{"a", " word", "\n\n", "data: [DONE]", `"`, `\`, "é", "😀", "<b>", "\u2028", `"error"`}
	text := "x"
	for range g.IntN(12) {
		text += words[g.IntN(len(words))]
	}
	return text
}

// splitText returns text as JSON strings of random lengths, some of them empty.
func (g *generation) splitText(text string) (fragments []string) {
	for characters := []rune(text); len(characters) > 0; {
		size := min(g.IntN(6), len(characters))
		fragments = append(fragments, harness.Quote(string(characters[:size])))
		characters = characters[size:]
	}
	return fragments
}

func (g *generation) generateArguments() string {
	return fmt.Sprintf(`{"text": %s, "list": [%d, {}]}`, harness.Quote(g.generateText()), g.IntN(99))
}

// interleave merges the sequences at random, and keeps the order within each.
func (g *generation) interleave(sequences [][]string) (merged []string) {
	for len(sequences) > 0 {
		i := g.IntN(len(sequences))
		if len(sequences[i]) == 0 {
			sequences = append(sequences[:i], sequences[i+1:]...)
			continue
		}
		merged = append(merged, sequences[i][0])
		sequences[i] = sequences[i][1:]
	}
	return merged
}

func encodeArray(items []string) string { return "[" + strings.Join(items, ",") + "]" }

// generateCompletion takes a function that returns the members of a choice, and those of each of its chunks.
func (g *generation) generateCompletion(object, chunkObject string, generateChoice func() (string, []string)) {
	const head = `"id":"c1","created":17,"model":"m","system_fingerprint":"f","service_tier":"flex","future":{"a":1}`
	const usage = `{"prompt_tokens":9,"completion_tokens":5,"total_tokens":14,` +
		`"prompt_tokens_details":{"cached_tokens":3},"completion_tokens_details":{"reasoning_tokens":2}}`
	var choices []string
	var sequences [][]string
	for index := range max(1, g.IntN(5)-1) {
		members, chunks := generateChoice()
		choices = append(choices, fmt.Sprintf(`{"index":%d,%s}`, index, members))
		for i, chunk := range chunks {
			chunks[i] = fmt.Sprintf(`{"index":%d,%s}`, index, chunk)
		}
		sequences = append(sequences, chunks)
	}
	for _, choice := range g.interleave(sequences) {
		g.addEvent(`{%s,"object":%q,"choices":[%s],"usage":null,"obfuscation":"z"}`, head, chunkObject, choice)
	}
	g.addEvent(`{%s,"object":%q,"choices":[],"usage":%s}`, head, chunkObject, usage)
	g.addEvent("[DONE]")
	g.plain = fmt.Sprintf(`{%s,"object":%q,"choices":%s,"usage":%s}`, head, object, encodeArray(choices), usage)
}

func (g *generation) generateTextChoice() (members string, chunks []string) {
	const format = `"text":%s,"logprobs":{"tokens":%s,"token_logprobs":%s},"finish_reason":%s`
	text := g.generateText()
	tokens := g.splitText(text)
	var logprobs []string
	for _, token := range tokens {
		logprob := fmt.Sprint(-g.Float64())
		logprobs = append(logprobs, logprob)
		chunks = append(chunks, fmt.Sprintf(format, token, "["+token+"]", "["+logprob+"]", "null"))
	}
	chunks = append(chunks, `"text":"","logprobs":null,"finish_reason":"length"`)
	return fmt.Sprintf(format, harness.Quote(text), encodeArray(tokens), encodeArray(logprobs), `"length"`), chunks
}

func (g *generation) generateChatChoice() (members string, chunks []string) {
	addDelta := func(delta, logprobs string) {
		chunks = append(chunks, `"delta":{`+delta+`},"finish_reason":null,"logprobs":`+logprobs)
	}
	addDelta(`"role":"assistant","content":"","refusal":null`, "null")
	reasoning := g.generateText()
	for _, fragment := range g.splitText(reasoning) {
		addDelta(`"reasoning_content":`+fragment+`,"content":null`, "null")
	}
	textName := "content"
	nullName := "refusal"
	if g.IntN(5) == 0 {
		textName, nullName = nullName, textName
	}
	encodeLogprobs := func(items ...string) string {
		return fmt.Sprintf(`{%q:%s,%q:null}`, textName, encodeArray(items), nullName)
	}
	text := g.generateText()
	var logprobs []string
	for _, token := range g.splitText(text) {
		logprob := fmt.Sprintf(`{"token":%s,"logprob":%v,"bytes":[1],"top_logprobs":[]}`, token, -g.Float64())
		logprobs = append(logprobs, logprob)
		addDelta(fmt.Sprintf("%q:%s", textName, token), encodeLogprobs(logprob))
	}
	message := fmt.Sprintf(`"role":"assistant","reasoning_content":%s,%q:%s,%q:null`,
		harness.Quote(reasoning), textName, harness.Quote(text), nullName)
	reason := `"stop"`
	if toolCalls, deltas := g.generateToolCalls(); len(toolCalls) > 0 {
		for _, delta := range deltas {
			addDelta(`"tool_calls":[`+delta+`]`, "null")
		}
		message += `,"tool_calls":` + encodeArray(toolCalls)
		reason = `"tool_calls"`
	}
	chunks = append(chunks, `"delta":{},"logprobs":null,"finish_reason":`+reason)
	return `"message":{` + message + `},"logprobs":` + encodeLogprobs(logprobs...) + `,"finish_reason":` + reason, chunks
}

func (g *generation) generateToolCalls() (toolCalls, deltas []string) {
	const format = `"id":"call_%d","type":"function","function":{"name":"f","arguments":%s}`
	var sequences [][]string
	for index := range g.IntN(4) {
		arguments := g.generateArguments()
		toolCalls = append(toolCalls, fmt.Sprintf("{"+format+"}", index, harness.Quote(arguments)))
		sequence := []string{fmt.Sprintf(`{"index":%d,`+format+"}", index, index, `""`)}
		for _, fragment := range g.splitText(arguments) {
			sequence = append(sequence, fmt.Sprintf(`{"index":%d,"function":{"arguments":%s}}`, index, fragment))
		}
		sequences = append(sequences, sequence)
	}
	return toolCalls, g.interleave(sequences)
}

func (g *generation) generateResponse() {
	const itemFormat = `{"type":"message","id":"i%d","role":"assistant","status":"completed",` +
		`"content":[{"type":"output_text","annotations":[],"text":%s}]}`
	const head = `"id":"r1","object":"response","model":"m","error":null,"future":1`
	g.addEvent(`{"type":"response.created","response":{%s,"status":"in_progress","output":[]}}`, head)
	var items []string
	for index := range 1 + g.IntN(3) {
		text := g.generateText()
		for _, fragment := range g.splitText(text) {
			g.addEvent(`{"type":"response.output_text.delta","item_id":"i%d","output_index":%[1]d,"content_index":0,`+
				`"delta":%s}`, index, fragment)
		}
		items = append(items, fmt.Sprintf(itemFormat, index, harness.Quote(text)))
		g.addEvent(`{"type":"response.output_item.done","output_index":%d,"item":%s}`, index, items[index])
	}
	status := []string{"completed", "incomplete"}[g.IntN(2)]
	encode := func(output string) string {
		return fmt.Sprintf(`{%s,"status":%q,"output":%s,"usage":{"input_tokens":9,"output_tokens":5}}`, head, status, output)
	}
	g.plain = encode(encodeArray(items))
	g.addEvent(`{"type":"response.%s","response":%s}`, status, []string{g.plain, encode("null")}[g.IntN(2)])
}

func (g *generation) generateMessage() {
	const format = `{"id":"m1","type":"message","role":"assistant","model":"m","future":1,"content":%s,"stop_reason":%s,` +
		`"stop_sequence":null,"usage":{"input_tokens":9,"cache_read_input_tokens":3,"output_tokens":%d}}`
	g.addEvent(`{"type":"message_start","message":`+format+"}", "[]", "null", 1)
	var blocks []string
	for index := range 1 + g.IntN(4) {
		block, start, deltas := g.generateBlock(index)
		blocks = append(blocks, block)
		g.addEvent(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, start)
		g.addEvent(`{"type":"ping"}`)
		for _, delta := range deltas {
			g.addEvent(`{"type":"content_block_delta","index":%d,"delta":%s}`, index, delta)
		}
		g.addEvent(`{"type":"content_block_stop","index":%d}`, index)
	}
	g.addEvent(`{"type":"message_delta","delta":{"stop_reason":"end_turn","stop_sequence":null},` +
		`"usage":{"input_tokens":null,"output_tokens":5}}`)
	g.addEvent(`{"type":"message_stop"}`)
	g.plain = fmt.Sprintf(format, encodeArray(blocks), `"end_turn"`, 5)
}

func (g *generation) generateBlock(index int) (block, start string, deltas []string) {
	addDeltas := func(deltaType, name, text string) {
		for _, fragment := range g.splitText(text) {
			deltas = append(deltas, fmt.Sprintf(`{"type":%q,%q:%s}`, deltaType, name, fragment))
		}
	}
	text := g.generateText()
	switch g.IntN(5) {
	case 0:
		const format = `{"type":"thinking","thinking":%s,"signature":%q}`
		addDeltas("thinking_delta", "thinking", text)
		deltas = append(deltas, `{"type":"signature_delta","signature":"c2ln"}`)
		return fmt.Sprintf(format, harness.Quote(text), "c2ln"), fmt.Sprintf(format, `""`, ""), deltas
	case 1:
		const format = `{"type":"tool_use","id":"t%d","name":"f","input":%s}`
		arguments := g.generateArguments()
		addDeltas("input_json_delta", "partial_json", arguments)
		return fmt.Sprintf(format, index, arguments), fmt.Sprintf(format, index, "{}"), deltas
	case 2:
		block = `{"type":"redacted_thinking","data":"ZGF0YQ=="}`
		return block, block, nil
	case 3:
		const format = `{"type":"text","text":%s,"citations":%s}`
		var citations []string
		for range 1 + g.IntN(2) {
			citation := `{"type":"char_location","document_index":0,"cited_text":` + harness.Quote(g.generateText()) + "}"
			citations = append(citations, citation)
			deltas = append(deltas, `{"type":"citations_delta","citation":`+citation+"}")
		}
		addDeltas("text_delta", "text", text)
		return fmt.Sprintf(format, harness.Quote(text), encodeArray(citations)), fmt.Sprintf(format, `""`, "[]"), deltas
	default:
		addDeltas("text_delta", "text", text)
		return `{"type":"text","text":` + harness.Quote(text) + "}", `{"type":"text","text":""}`, deltas
	}
}
