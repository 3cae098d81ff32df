package rows

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestSplitCreate(t *testing.T) {
	for body, expected := range map[string]struct {
		fields, spool string
		requests      int
	}{
		`{}`:                      {`{}`, "", -1},
		`{"requests":null,"a":1}`: {`{"a":1}`, "", -1},
		`{"requests":[]} `:        {`{}`, "", 0},
		`{"m":{"requests":[1]}}`:  {`{"m":{"requests":[1]}}`, "", -1},
		"{\"a\": [1, 2],\r\n \"r\\u0065quests\": [\n {\"p\":\n \"x y\"}, 1e400 ], \"b\": \"c\"}": {
			`{"a":[1,2],"b":"c"}`, "{\"p\":\"x y\"}\n1e400\n", 2,
		},
	} {
		var spool strings.Builder
		fields, requests, err := SplitCreate(iotest.OneByteReader(strings.NewReader(body)), &spool, Limits{})
		if err != nil || string(fields) != expected.fields || spool.String() != expected.spool ||
			requests != expected.requests {
			t.Errorf("%s: got %s, %q, %d, %v", body, fields, spool.String(), requests, err)
		}
	}
}

func TestSplitCreateRejectsInvalidBody(t *testing.T) {
	huge := `"` + strings.Repeat("x", 3<<20) + `"`
	for name, c := range map[string]invalidInputCase{
		"empty":          {"", Input{}, 0, CodeInvalidJSON, "ends before"},
		"array":          {"[]", Input{}, 0, CodeInvalidRequest, "JSON object"},
		"unfinished":     {`{"requests":[{},{"a"`, Input{}, 2, CodeInvalidJSON, "requests[1]"},
		"trailing":       {`{} {}`, Input{}, 0, CodeInvalidJSON, "data after"},
		"twice":          {`{"requests":null,"requests":[]}`, Input{}, 0, CodeInvalidRequest, "twice"},
		"not an array":   {`{"requests":{}}`, Input{}, 0, CodeInvalidRequest, "array"},
		"too many rows":  {`{"requests":[1,2]}`, Input{Limits: Limits{Rows: 1}}, 2, CodeTooManyRows, "limit"},
		"row over limit": {`{"requests":[1,12345]}`, Input{Limits: Limits{RowBytes: 4}}, 2, CodeRowTooLarge, "requests[1]"},
		"huge row": {
			`{"requests":[` + huge + `]}`, Input{Limits: Limits{RowBytes: 1000}}, 1, CodeRowTooLarge, "requests[0]",
		},
		"huge field": {`{"a":` + huge + `}`, Input{}, 0, CodeInvalidRequest, "besides requests"},
		"many fields": {
			`{` + strings.Repeat(`"a":"`+strings.Repeat("x", 1000)+`",`, 2000) + `"a":1}`, Input{}, 0,
			CodeInvalidRequest, "besides requests",
		},
		"deep field":      {`{"a":[[1]]}`, Input{Limits: Limits{Depth: 2}}, 0, CodeTooDeep, "nested"},
		"body over limit": {`{"requests":[1,2]}`, Input{Limits: Limits{FileBytes: 17}}, 0, CodeFileTooLarge, "17 B"},
	} {
		t.Run(name, func(t *testing.T) {
			body := strings.NewReader(c.input)
			_, _, err := SplitCreate(body, io.Discard, c.in.Limits)
			c.assertFirstProblem(t, err)
			if strings.HasPrefix(name, "huge") && body.Len() < 1<<20 {
				t.Fatal("the value was read whole before it was rejected")
			}
		})
	}
}

func TestSplitCreateReturnsIOErrors(t *testing.T) {
	const body = `{"a":1,"requests":[{"prompt":"hi"}]}`
	for cut := range len(body) + 1 {
		cutOff := io.MultiReader(strings.NewReader(body[:cut]), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, _, err := SplitCreate(cutOff, io.Discard, Limits{}); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d: %v", cut, err)
		}
	}
	reader, spool := io.Pipe()
	reader.Close()
	if _, _, err := SplitCreate(strings.NewReader(body), spool, Limits{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatal(err)
	}
}
