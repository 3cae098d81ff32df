package barge_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge"
	"github.com/barge/barge/shared/rows"
)

// Barge runs inside this program, and any OpenAI client can call it.
func Example() {
	dir, err := os.MkdirTemp("", "barge")
	exitOnError(err)
	defer os.RemoveAll(dir)
	server, err := barge.Start(context.Background(), barge.Options{DataDir: dir, Listen: "127.0.0.1:0"})
	exitOnError(err)
	defer server.Close()

	sendRequest := func(method, path, body string) string {
		request, err := http.NewRequest(method, server.URL()+path, strings.NewReader(body))
		exitOnError(err)
		request.Header.Set("Authorization", "Bearer "+server.Key())
		response, err := http.DefaultClient.Do(request)
		exitOnError(err)
		defer response.Body.Close()
		responseBody, err := io.ReadAll(response.Body)
		exitOnError(err)
		return string(responseBody)
	}
	const fields = `{"model":"echo","requests":[{"prompt":"Hello"},{"prompt":"Goodbye"}]}`
	created := sendRequest(http.MethodPost, "/v1/batches", fields)
	batchPath := "/v1/batches/" + gjson.Get(created, "id").Str
	sendRequest(http.MethodGet, batchPath+"/events", "") // the event stream ends with the batch
	for line := range strings.Lines(sendRequest(http.MethodGet, batchPath+"/results", "")) {
		fmt.Println(gjson.Get(line, "custom_id"), gjson.Get(line, "response.body.choices.0.message.content"))
	}
	// Output:
	// row-1 Hello
	// row-2 Goodbye
}

func ExampleValidate() {
	line := `{"custom_id":"a","body":{"model":"m","messages":[]}}` + "\n"
	summary, err := barge.Validate(strings.NewReader(line), rows.Input{})
	fmt.Println(summary.Rows, err)

	_, err = barge.Validate(strings.NewReader(line+"\n"+line), rows.Input{})
	fmt.Println(err)
	// Output:
	// 1 <nil>
	// line 3: duplicate custom_id "a": line 1 has it too
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
