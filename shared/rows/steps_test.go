package rows

import "testing"

func TestStepsAreRecognizedInJSONLUnderAnyPrefix(t *testing.T) {
	const input = `
{"id":7,"a_id":"7@x#1","a_status":"succeeded","a_answer":"p","a_request_hash":"h","a_sample":1,"a_label":"l"}
{"a_sample":2,"id":7,"a_id":"7@x#2","a_status":"failed","a_answer":"q","a_request_hash":"h","a_label":"l"}
{"id":7,"a_id":"7@y#1","a_status":null,"a_answer":"r","a_request_hash":"h","a_sample":1,"a_label":"l"}`
	for _, column := range []string{"a_answer", "a_label"} {
		actual, _ := mustRead(t, input, newInput(Options{Template: "Grade {{" + column + "}}"}))
		assertEqual(t, listIDs(actual), "7@x#1", "7@x#2", "7@y#1")
		assertEqual(t, listSkippedFlags(actual), false, true, true)
	}
}

func TestEachPrefixHasItsOwnStatus(t *testing.T) {
	const input = "a_status,a_answer,a_request_hash,a_b_status,a_b_answer,a_b_request_hash\n" +
		"succeeded,'=1,h,failed,partial,h\n" +
		"failed,partial,h,succeeded,second,h\n"
	actual, _ := mustRead(t, input, newInput(Options{PromptColumn: "a_answer"}))
	assertEqual(t, listSkippedFlags(actual), false, true)
	assertEqual(t, listPrompts(actual[:1]), "=1")
	actual, _ = mustRead(t, input, newInput(Options{PromptColumn: "a_b_answer"}))
	assertEqual(t, listSkippedFlags(actual), true, false)
}

func TestUserColumnsAreNotSteps(t *testing.T) {
	const input = "id,order_status,order_answer,order_sample\n7,failed,text,2\n"
	actual, _ := mustRead(t, input, newInput(Options{PromptColumn: "order_answer"}))
	assertEqual(t, listIDs(actual), "7")
	assertEqual(t, listSkippedFlags(actual), false)
}

func TestResultLinesAreReadAsATable(t *testing.T) {
	encodeLine := func(id, body, failure string) string {
		return `{"id":"batch_req_1","custom_id":"` + id + `","response":{"status_code":200,"body":` + body +
			`},"error":` + failure + "}\n"
	}
	const choices = `{"choices":[{"message":{"content":"a"}},{"message":{"content":"b"}}]}`
	input := encodeLine("x", choices, "null") +
		encodeLine("y", `{"choices":[{"message":{"content":"partial"}}]}`, `{"code":"schema_mismatch"}`) +
		encodeLine("z", `{"content":[{"type":"text","text":"c"}]}`, "null")
	actual, _ := mustRead(t, input, newInput(Options{Template: "Grade {{barge_answer}}"}))
	assertEqual(t, listIDs(actual), "x", "x#2", "y", "z")
	assertEqual(t, listPrompts(actual), "Grade a", "Grade b", "", "Grade c")

	actual, _ = mustRead(t, input, newInput(Options{Template: "Status {{response.status_code}}"}))
	assertEqual(t, listIDs(actual), "x", "y", "z")

	_, _, err := readAllRows(input+`{"id":`, newInput(Options{PromptColumn: "barge_answer"}))
	assertRejected(t, err, 4, CodeInvalidJSON)
}

func TestThirdStepKeepsTheIDsOfTheSecond(t *testing.T) {
	const input = "id,a_id,a_status,a_request_hash,a_sample,b_id,b_status,b_request_hash,b_sample,b_answer\n" +
		"7,7@x#1,succeeded,h,1,7@x#1,succeeded,h,1,p\n" +
		"7,7@x#2,succeeded,h,2,7@x#2,succeeded,h,1,q\n" +
		"7,7@x#2,succeeded,h,2,7@x#2,succeeded,h,2,the second choice\n"
	actual, _ := mustRead(t, input, newInput(Options{PromptColumn: "b_answer"}))
	assertEqual(t, listIDs(actual), "7@x#1", "7@x#2", "7@x#2#2#2")
}

func TestResultTableMayHoldNUL(t *testing.T) {
	const input = "a_status,a_answer,a_request_hash\nsucceeded,p\x00q,h\n"
	actual, _ := mustRead(t, input, newInput(Options{PromptColumn: "a_answer"}))
	assertEqual(t, listPrompts(actual), "p\x00q")
}

func TestResultLinesNameTheirColumnsForAnotherPrefix(t *testing.T) {
	const input = `{"id":"batch_req_1","custom_id":"x","response":{"status_code":200,"body":{}},"error":null}`
	_, _, err := readAllRows(input, newInput(Options{Template: "Grade {{a_answer}}"}))
	assertRejected(t, err, 1, CodeMissingColumn, "barge_answer")
}

func TestStepRejectsTheEmptyContentOfAnImage(t *testing.T) {
	const input = "path,content,barge_id,barge_status,barge_answer\na.txt,,1,succeeded,p\nb.png,,2,succeeded,q\n"
	_, _, err := readAllRows(input, newInput(Options{Template: "{{content}} {{barge_answer}}"}))
	assertRejected(t, err, 3, CodeInvalidPrompt, "{{file:path}}")
}

func TestAttachmentIsReadFromAJSONCell(t *testing.T) {
	const input = "id,image\n1,\"{\"\"bytes\"\":null,\"\"path\"\":\"\"https://example.com/a.png\"\"}\"\n"
	actual, _ := mustRead(t, input, newInput(Options{Template: "{{image:image}}"}))
	assertEqual(t, listIDs(actual), "1")
}
