package rows

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
)

var benchPrompt = strings.Repeat("Label this ticket, please. ", 17) // makes a batch line of 600 bytes

func buildBenchInput(header, format string, rows int) []byte {
	input := []byte(header)
	for i := range rows {
		input = fmt.Appendf(input, format, i, benchPrompt)
	}
	return input
}

const benchLine = `{"custom_id":"id-%d","method":"POST","url":"/v1/chat/completions","body":{"model":"m",` +
	`"messages":[{"role":"user","content":"%s"}]}}` + "\n"

func BenchmarkRead(b *testing.B) {
	for _, rows := range []int{10, 50_000} {
		for _, c := range []struct {
			name, header, row string
			in                Input
		}{
			{"batch", "", benchLine, Input{}},
			{
				"inline", "", `{"custom_id":"id-%d","messages":[{"role":"user","content":"%s"}]}` + "\n",
				Input{Format: FormatInline, Options: withModel.Options},
			},
			{"csv", "custom_id,prompt\n", "id-%d,\"%s\"\n", withModel},
		} {
			b.Run(fmt.Sprint(c.name, "/", rows), func(b *testing.B) {
				input := buildBenchInput(c.header, c.row, rows)
				b.ReportAllocs()
				for b.Loop() {
					if _, err := Read(bytes.NewReader(input), c.in, func(Row) error { return nil }); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
			})
		}
	}
}

func BenchmarkSplitCreate(b *testing.B) {
	const rows = 50_000
	body := append(buildBenchInput(`{"requests":[`, `{"custom_id":"id-%d","prompt":"%s"},`, rows), "{}]}"...)
	for b.Loop() {
		if _, _, err := SplitCreate(bytes.NewReader(body), io.Discard, Limits{}); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
}

func BenchmarkParseLineAndHash(b *testing.B) {
	input := buildBenchInput("", benchLine, 1)
	b.ReportAllocs()
	for b.Loop() {
		line := ParseLine(input)
		RequestHash(line.URL, line.Body)
	}
}
