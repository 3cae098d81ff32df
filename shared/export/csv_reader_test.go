package export

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

func encodeResult(body string) string {
	return `{"custom_id":"a","response":{"status_code":200,"body":` + body + `},"error":null,"generation":` +
		`{"model":"m","request_hash":"abc","route_hash":"def","cost_usd":0.25,"usage":{"input_tokens":7,"output_tokens":3}}}`
}

func readRecords(text string) ([]*Record, error) {
	table, err := NewCSVReader(strings.NewReader(strings.TrimPrefix(text, "\ufeff")))
	if err != nil {
		return nil, err
	}
	reader, err := NewRecordReader(table)
	var records []*Record
	for err == nil {
		var record *Record
		record, err = reader.Read()
		if err == nil {
			records = append(records, record)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return records, err
}

// roundTrip returns the samples of body after they were written as CSV and read back.
func roundTrip(t *testing.T, url, body string) (samples []protocol.Sample) {
	t.Helper()
	var text strings.Builder
	writer := newTestWriter(t, &text, CSV, newInput(url, nil))
	if err := errors.Join(writer.Write(nil, []byte(encodeResult(body))), writer.Finish()); err != nil {
		t.Fatal(err)
	}
	records, err := readRecords(text.String())
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records {
		samples = append(samples, record.Sample)
	}
	return samples
}

func TestEachChoiceHasItsOwnLine(t *testing.T) {
	choice := `{"message":{"content":%q},"finish_reason":%q}`
	body := `{"choices":[` + fmt.Sprintf(choice+","+choice+","+choice,
		`{"label":"bug"}`, "stop", `{"label":"b`, "length", `{"label":"idea"}`, "stop") + "]}"
	skipped := `{"custom_id":"b","response":null,"error":{"code":"row_skipped","message":"Empty"}}`
	actual := writeCSV(
		t,
		[]string{"text"},
		[]string{"label"},
		`{"source":{"text":"x"}}`,
		encodeResult(body),
		`{}`,
		skipped,
	)
	_, actual, _ = strings.Cut(actual, "\n")
	expected := `x,a,succeeded,"{""label"":""bug""}",stop,,m,7,3,abc,def,1,,,0.25,bug
x,a,succeeded,"{""label"":""b",length,,m,0,0,abc,def,2,truncated,,0,
x,a,succeeded,"{""label"":""idea""}",stop,,m,0,0,abc,def,3,,,0,idea
,b,skipped,,,row_skipped: Empty,,,,,,1,,,,
`
	if actual != expected {
		t.Fatalf("got\n%s", actual)
	}
}

// Each body marks its model output with KEEP.
func TestModelOutputSurvivesCSV(t *testing.T) {
	chat := func(message, rest string) string {
		return `{"choices":[{"message":{"role":"assistant",` + message + `},` + rest + `}]}`
	}
	const stop = `"finish_reason":"stop"`
	for url, bodies := range map[string][]string{
		endpoint.Chat: {
			chat(`"content":"=KEEP\r\n\"b\""`, stop),
			chat(`"content":""`, stop),
			chat(`"content":"KEEP","tool_calls":[{"id":"KEEP"}]`, `"finish_reason":"tool_calls"`),
			chat(`"content":"[\"KEEP\"]","tool_calls":[{"id":"KEEP"}]`, `"finish_reason":"tool_calls"`),
			chat(`"content":null,"tool_calls":[{"id": "KEEP"}]`, stop),
			chat(`"content":null,"function_call":{"name":"KEEP"}`, `"finish_reason":"function_call"`),
			chat(`"content":null,"audio":{"data":"KEEP"}`, stop),
			chat(`"reasoning_content":"KEEP","content":""`, `"finish_reason":"length"`),
			chat(`"content":"KEEP"`, stop+`,"logprobs":{"content":[{"token":"KEEP"}]}`),
			chat(`"content":"KEEP","refusal":"KEEP"`, stop),
			chat(`"content":[{"type":"thinking","thinking":"KEEP"},{"type":"text","text":"KEEP"}]`, stop),
			`{"choices":[{"message":{"content":"KEEP"},` + stop + `},{"finish_reason":"content_filter"}]}`,
		},
		endpoint.Completions: {
			`{"choices":[{"text":"KEEP",` + stop + `},{"text":"- KEEP","logprobs":{"tokens":["KEEP"]},` + stop + `}]}`,
		},
		endpoint.Messages: {
			`{"content":[{"type":"text","text":"KEEP"},{"type":"tool_use","name":"KEEP"}],"stop_reason":"tool_use"}`,
			`{"content":[{"type":"thinking","thinking":"KEEP"},{"type":"tool_use","name":"KEEP"}],"stop_reason":"tool_use"}`,
			`{"content":[{"type":"text","text":"KEEP","citations":[{"url":"KEEP"}]}],"stop_reason":"max_tokens"}`,
			`{"content":[],"stop_reason":"refusal"}`,
		},
		endpoint.Responses: {
			`{"status":"completed","output":[{"type":"reasoning","summary":[{"text":"KEEP"}]},{"type":"message","content":` +
				`[{"type":"output_text","text":"KEEP","annotations":[{"url":"KEEP"}]}]},` +
				`{"type":"function_call","name":"KEEP"}]}`,
			`{"status":"completed","output":[{"type":"function_call","name":"KEEP"}]}`,
			`{"status":"completed","output":[{"type":"image_generation_call","result":"KEEP"}]}`,
			`{"status":"completed","output":[{"type":"message","content":` +
				`[{"type":"output_text","text":"KEEP"},{"type":"refusal","refusal":"KEEP"}]}]}`,
			`{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[]}`,
		},
		endpoint.Images: {
			`{"data":[{"url":null,"b64_json":"KEEP","revised_prompt":"KEEP"},{"url":null,"b64_json":"KEEP"}]}`,
			`{"data":[{"url":"https://example.com/KEEP","b64_json":"KEEP"}]}`,
		},
		endpoint.Embeddings: {
			`{"data":[{"embedding":[0.10,-1]}]}`,
			`{"data":[{"embedding":[1]},{"embedding":[2]}]}`,
			`{"data":[{"embedding":"+KEEP"},{"embedding":"KEEP"}]}`,
			`{"data":[{"embedding":"+KEEP"}]}`,
		},
		endpoint.Moderations: {`{"results":[{"flagged":true,"id":"KEEP"},{"flagged":false,"id":"KEEP"}]}`},
	} {
		for _, body := range bodies {
			samples := roundTrip(t, url, body)
			rebuilt := protocol.BuildResponse(url, samples)
			expectedKind, _ := protocol.Inspect(url, []byte(body))
			actualKind, err := protocol.Inspect(url, rebuilt)
			if err != nil || actualKind != expectedKind || !gjson.ValidBytes(rebuilt) ||
				strings.Count(string(rebuilt), "KEEP") != strings.Count(body, "KEEP") ||
				!slices.Equal(roundTrip(t, url, string(rebuilt)), samples) {
				t.Errorf("%s\nwas rebuilt as\n%s\nof the kind %q (%v)", body, rebuilt, actualKind, err)
			}
		}
	}
}

func TestUnfinishedResponseIsNotRebuiltAsFinished(t *testing.T) {
	for url, bodies := range map[string][]string{
		endpoint.Chat: {`{}`, `{"choices":[]}`, `{"choices":[{"message":{"content":"a"},"finish_reason":"abort"}]}`},
		endpoint.Completions: {
			`{}`, `{"choices":[{"text":"a","finish_reason":"stop"},{"text":"","finish_reason":"error"}]}`,
		},
		endpoint.Messages:   {`{}`, `{"content":[{"type":"text","text":"a"}],"stop_reason":null}`},
		endpoint.Embeddings: {`{}`, `{"data":[{"embedding":[null]}]}`},
		endpoint.Images:     {`{}`, `{"data":[{"revised_prompt":"a"}]}`},
		endpoint.Responses: {
			`{}`,
			`{"status":"cancelled","output":[{"type":"message","content":[{"type":"output_text","text":"a"}]}]}`,
			`{"status":"in_progress","output":[]}`,
		},
	} {
		for _, body := range bodies {
			rebuilt := protocol.BuildResponse(url, roundTrip(t, url, body))
			if _, err := protocol.Inspect(url, rebuilt); err == nil {
				t.Errorf("%s was rebuilt as %s", body, rebuilt)
			}
		}
	}
}

func TestCellsWithInvalidJSONAreNotRebuilt(t *testing.T) {
	for url, sample := range map[string]protocol.Sample{
		endpoint.Embeddings: {Text: "[0.1,0."},
		endpoint.Chat:       {Text: "a", FinishReason: "stop", Extra: `{"reasoning":"b`},
	} {
		if body := protocol.BuildResponse(url, []protocol.Sample{sample}); body != nil {
			t.Errorf("%+v was rebuilt as %s", sample, body)
		}
	}
}

func TestReaderAcceptsFilesWithoutSampleColumns(t *testing.T) {
	const header = "barge_id;barge_status;barge_answer;barge_input_tokens;barge_request_hash;barge_sample\r\n"
	records, err := readRecords(header + `a;succeeded;"[""A"",""B""]";7.0;abc;9` + "\r\nb;failed\r\n")
	if err != nil || len(records) != 2 {
		t.Fatalf("got %d records, %v", len(records), err)
	}
	expected := Record{Text: `["A","B"]`, ID: "a", Status: StatusSucceeded, RequestHash: "abc", InputTokens: 7}
	if *records[0] != expected {
		t.Errorf("got %+v", records[0])
	}
	images := protocol.BuildResponse(endpoint.Images, []protocol.Sample{records[0].Sample})
	if string(images) != `{"data":[{"b64_json":"A"},{"b64_json":"B"}]}` {
		t.Errorf("got %s", images)
	}
}

func FuzzReaderReturnsTheWrittenText(f *testing.F) {
	for _, text := range []string{"a\r\nb", "\"\r\n\"\r\r\n", "'=1", "\r", ";barge_status", " a,"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = readRecords("barge_id,barge_status,barge_answer,barge_request_hash\n" + text) // it must not panic
		if !utf8.ValidString(text) {
			return
		}
		samples := roundTrip(t, endpoint.Completions, fmt.Sprintf(`{"choices":[{"text":%s}]}`, protocol.Quote(text)))
		if len(samples) != 1 || samples[0].Text != text {
			t.Fatalf("%q became %q", text, samples)
		}
	})
}
