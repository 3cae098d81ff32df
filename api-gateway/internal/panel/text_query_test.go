package panel

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

// encodeASCIIOnly encodes text as Python does, or with upper-case digits and an escaped slash as .NET and PHP do.
func encodeASCIIOnly(text, escapeFormat string) (encoded []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < ' ' || unit > '~' || strings.ContainsRune(`"\/<>&'+=`, rune(unit)) {
			encoded = fmt.Appendf(encoded, escapeFormat, unit)
		} else {
			encoded = append(encoded, byte(unit))
		}
	}
	return encoded
}

func TestPhraseIsFoundInEveryJSONEncodingAndLetterCase(t *testing.T) {
	texts := rapid.StringOfN(rapid.RuneFrom([]rune("abqZK 1.\"\\/<'+\néÉЖж猫😀")), 0, 12, -1)
	rapid.Check(t, func(t *rapid.T) {
		phrase := texts.Filter(func(text string) bool { return text != "" }).Draw(t, "phrase")
		text := texts.Draw(t, "prefix") + phrase + texts.Draw(t, "suffix")
		query := newTextQuery(strings.ToUpper(phrase))
		plain, _ := json.Marshal(text)
		for _, encoded := range [][]byte{plain, encodeASCIIOnly(text, `\u%04x`), encodeASCIIOnly(text, `\u%04X`)} {
			if !query.mayBeIn(encoded) || !query.isIn(text) {
				t.Fatalf("%q is not found in %s", phrase, encoded)
			}
		}
	})
}

func TestLinesWithoutThePhraseAreNotParsed(t *testing.T) {
	for _, phrase := range []string{"refund", "猫", "Żal", `say "refund"`} {
		if newTextQuery(phrase).mayBeIn([]byte(`{"content":"refuse the fund, 犬 \u017c"}`)) != (phrase == "Żal") {
			t.Errorf("mayBeIn is wrong for %q", phrase)
		}
	}
}

func TestExcerptStartsNearTheMatch(t *testing.T) {
	for text, expected := range map[string]string{
		"no match":                          "no match",
		"a Needle":                          "a Needle",
		"one\ntwo\nthe needle":              "…the needle",
		strings.Repeat("Ⱥ", 200) + "NEEDLE": "…" + strings.Repeat("Ⱥ", 40) + "NEEDLE", // Ⱥ is longer in lower case
	} {
		if actual := newTextQuery("needle").skipToMatch(text); actual != expected {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
}
