package protocol

import "testing"

func TestExtractJSONFindsOnlyFinalValue(t *testing.T) {
	const value = "{\"a\":\"</think> ``` x ```\"}"
	for _, text := range []string{
		" " + value + "\n",
		"```json\n" + value + "\n```",
		"```JSON\r\n" + value + "\r\n```\r\n",
		"````\n" + value + "\n````",
		"```json " + value + "```",
		"<think>\n```json\n{}\n```\n</think>\n" + value,
		"<think>{}</think>\nIt is:\n~~~json\n" + value + "\n~~~\nDone.",
		"the start tag is in the prompt</think>" + value,
		"[THINK]a[/THINK]" + value,
	} {
		if actual := ExtractJSON(text); actual != value {
			t.Errorf("ExtractJSON(%q) = %q", text, actual)
		}
	}
	if actual := ExtractJSON("It is:\n```json\n[1]\n```\nDone."); actual != "[1]" {
		t.Errorf("a code block amid prose gives %q", actual)
	}
	for _, text := range []string{
		"", "```json\n{}", "```json\n{}\n```\nor\n```json\n[]\n```", "<think>\n```json\n{}\n```", "<think>{}</think>",
		"<think>\n```json\n{}\n```\n</think>no", "It is not {}", "```python\n{}\n```",
	} {
		if actual := ExtractJSON(text); IsJSON([]byte(actual)) {
			t.Errorf("ExtractJSON(%q) = %q, expected no JSON", text, actual)
		}
	}
}
