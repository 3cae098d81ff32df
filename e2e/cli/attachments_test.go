package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
)

const (
	testPNG       = "\x89PNG\r\n\x1a\n"
	testPNGBase64 = "iVBORw0KGgo="
)

func TestSubmitUploadsAttachmentsAndResultsShowTheirPaths(t *testing.T) {
	f := newFixture(t)
	f.writeFile("in/a.png", testPNG)
	f.writeFile("in/rows.csv", "id,file\n007,a.png\n008,\n")
	server := f.startServer("")
	const template = "{{image:file}}"
	f.runCommand(0, "submit in/rows.csv --model m --samples 2 --output out.csv --template", template)
	table := f.readFile("out.csv")
	f.assertEqual("paths", f.getColumn(table, "file"), []string{"a.png", "a.png", "", ""})
	f.assertEqual("statuses", f.getColumn(table, "barge_status"), strings.Fields("succeeded succeeded skipped skipped"))
	harness.AssertNotContains(f, "out.csv", table, testPNGBase64)
	f.assertEqual("the image", gjson.Get(f.upstream.Log()[0].Body, "messages.0.content.0.image_url.url").Str,
		"data:image/png;base64,"+testPNGBase64)

	// The server has the same file system, so only its own check keeps it from reading this path.
	body := fmt.Sprintf(`{"model":"m","template":%q,"requests":[{"file":%q}]}`, template, f.resolvePath("in/a.png"))
	f.assertContains(server.Do(http.MethodPost, "/v1/batches", body).String(), "400", "the server opens no file")
	f.assertEqual("calls", f.callCount(), 2)
}

func TestRerunSendsOnlyChangedFilesInAnthropicsParts(t *testing.T) {
	f := newFixture(t)
	f.env = []string{"ANTHROPIC_BASE_URL=" + f.upstream.Origin, "ANTHROPIC_API_KEY=key"}
	f.writeFile("in/a.png", testPNG)
	f.writeFile("in/b.pdf", "%PDF-1")
	const command = "run in --model claude-test --template {{path}}{{content}} --output out.csv.zst --reuse out.csv.zst"
	f.runCommand(0, command)
	f.writeFile("in/b.pdf", "%PDF-2")
	f.assertContains(f.runCommand(0, command).Stderr(), "Reusing 1 result", "out.1.csv.zst")
	callCounts := map[string]int{}
	for _, call := range f.upstream.Log() {
		callCounts[gjson.Get(call.Body, "messages.0.content.1.[type,source.media_type,source.data]").Raw]++
	}
	f.assertEqual("parts", callCounts, map[string]int{
		`["image","image/png","` + testPNGBase64 + `"]`: 1,
		`["document","application/pdf","JVBERi0x"]`:     1,
		`["document","application/pdf","JVBERi0y"]`:     1,
	})
}
