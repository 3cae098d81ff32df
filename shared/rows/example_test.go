package rows_test

import (
	"fmt"
	"strings"

	"github.com/barge/barge/shared/rows"
)

//nolint:lll // the expected output is one batch line
func ExampleRead() {
	file := `{"id": 7, "text": "The printer is on fire"}`
	in := rows.Input{Options: rows.Options{Model: "small", Template: "Label this: {{text}}"}}
	summary, err := rows.Read(strings.NewReader(file), in, func(row rows.Row) error {
		fmt.Printf("%s\n", rows.AppendPlain(nil, row.JSON, ""))
		return nil
	})
	fmt.Println(summary.Rows, summary.Columns, err)
	// Output:
	// {"custom_id":"7","method":"POST","url":"/v1/chat/completions","body":{"model":"small","messages":[{"role":"user","content":"Label this: The printer is on fire"}]}}
	// 1 [id text] <nil>
}

func ExampleRead_invalid() {
	line := `{"custom_id":"a","body":{"model":"small","messages":[]}}` + "\n"
	_, err := rows.Read(strings.NewReader(line+"\n"+line), rows.Input{}, nil)
	fmt.Println(err)
	// Output: line 3: duplicate custom_id "a": line 1 has it too
}

func ExampleSplitCreate() {
	var spool strings.Builder
	fields, n, err := rows.SplitCreate(
		strings.NewReader(`{"requests": [{"prompt": "Hi"}], "model": "small"}`),
		&spool,
		rows.Limits{},
	)
	fmt.Printf("%s %d %v\n%s", fields, n, err, spool.String())
	// Output:
	// {"model":"small"} 1 <nil>
	// {"prompt":"Hi"}
}
