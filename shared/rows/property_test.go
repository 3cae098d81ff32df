package rows

import (
	"encoding/binary"
	"encoding/csv"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil { // the command line may override it
		panic(err)
	}
	os.Exit(m.Run())
}

// anyPrompt generates mostly characters that are special in CSV or JSON.
var anyPrompt = rapid.StringMatching(`[a ,;|\t"'\\\n{}\[é😀\x{2028}]{0,12}z[a ,;|\t"\\\n]{0,6}`)

func encodeRandomly(t *rapid.T, text string) string {
	switch rapid.IntRange(0, 3).Draw(t, "encoding") {
	case 0:
		return "\ufeff" + text
	case 1:
		return encodeUTF16(text, binary.LittleEndian)
	}
	return text
}

func TestAnyTableReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prompts := rapid.SliceOfN(anyPrompt, 1, 8).Draw(t, "prompts")
		header := rapid.Permutation([]string{"Prompt", "note", "ID"}).Draw(t, "header")
		var file strings.Builder
		file.WriteString(rapid.SampledFrom([]string{"", "Tickets, May\n", "Title\n\n"}).Draw(t, "title"))
		writer := csv.NewWriter(&file)
		writer.Comma = rapid.SampledFrom([]rune(",;\t")).Draw(t, "separator")
		writer.UseCRLF = rapid.Bool().Draw(t, "CRLF")
		table := [][]string{header}
		var ids, notes []string
		for i, prompt := range prompts {
			ids = append(ids, fmt.Sprintf("%03d", i))
			notes = append(notes, anyPrompt.Draw(t, "note"))
			cells := map[string]string{"Prompt": prompt, "note": notes[i], "ID": ids[i]}
			table = append(table, []string{cells[header[0]], cells[header[1]], cells[header[2]]})
			if rapid.Bool().Draw(t, "empty row") {
				table = append(table, make([]string, 3))
			}
		}
		if err := writer.WriteAll(table); err != nil {
			t.Fatal(err)
		}
		for index := range prompts {
			if writer.UseCRLF { // it also converts the line breaks inside cells
				prompts[index] = strings.ReplaceAll(prompts[index], "\n", "\r\n")
				notes[index] = strings.ReplaceAll(notes[index], "\n", "\r\n")
			}
		}
		got, _ := mustRead(t, encodeRandomly(t, file.String()), withModel)
		assertEqual(t, listPrompts(got), prompts...)
		assertEqual(t, listIDs(got), ids...)
		assertEqual(t, extractValues(got, "source.note"), notes...)
	})
}

func TestAnyQuotedListReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prompts := rapid.SliceOfN(anyPrompt, 1, 8).Draw(t, "prompts")
		var file strings.Builder
		file.WriteString(rapid.SampledFrom([]string{"", "prompt\n"}).Draw(t, "header"))
		for _, prompt := range prompts {
			file.WriteString(`"` + strings.ReplaceAll(prompt, `"`, `""`) + "\"\n")
		}
		assertListIsReadWhole(t, encodeRandomly(t, file.String()), prompts)
	})
}

// assertListIsReadWhole checks that input gives exactly prompts. Only a first line
// that is a short phrase may require NoHeader.
func assertListIsReadWhole(t *rapid.T, input string, prompts []string) {
	in := withModel
	_, _, err := readAllRows(input, in)
	isShortPhrase := !endsSentence([]byte(prompts[0])) && len(strings.Fields(prompts[0])) <= maxLabelWords
	if err != nil && isShortPhrase && strings.Contains(err.Error(), "--no-header") {
		in.Options.NoHeader = true
	}
	actual, _ := mustRead(t, input, in)
	assertEqual(t, listPrompts(actual), prompts...)
}

func TestAnyProseStaysWhole(t *testing.T) {
	line := rapid.StringMatching(`[A-Z][a-z]{9,12}(( |, |; | ")[a-z]{7,9}"?){0,4}[.?]?`)
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(line, 1, 8).Draw(t, "lines")
		assertListIsReadWhole(t, encodeRandomly(t, strings.Join(lines, "\n")), lines)
	})
}

func TestAnyInlineRowsMatchTheirFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prompts := rapid.SliceOfN(anyPrompt, 1, 8).Draw(t, "prompts")
		var requests []string
		for _, prompt := range prompts {
			requests = append(requests, `{"prompt":`+quote(prompt)+`}`)
		}
		var spool strings.Builder
		body := `{"requests":[` + strings.Join(requests, " ,\n") + `]}`
		if _, _, err := SplitCreate(strings.NewReader(body), &spool, Limits{}); err != nil {
			t.Fatal(err)
		}
		inline, _ := mustRead(t, spool.String(), Input{Format: FormatInline, Options: withModel.Options})
		file, _ := mustRead(t, encodeRandomly(t, strings.Join(requests, "\r\n")), withModel)
		assertEqual(t, listPrompts(inline), prompts...)
		assertEqual(t, extractValues(inline, "@this"), extractValues(file, "@this")...)
	})
}
