package native_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

var shouldPlantPanics = flag.Bool("plant-panics", false, "build a binary with panics in its parsers, and test it")

// plantedSource panics with data if that has PANIC(name), and a function with name in its name is on the stack.
const plantedSource = `
func plantPanic(data string) {
	for _, marked := range plantedstrings.Split(data, "PANIC(")[1:] {
		name, _, _ := plantedstrings.Cut(marked, ")")
		if plantedstrings.Contains(string(planteddebug.Stack()), name) {
			panic(data)
		}
	}
}
`

// plantedParsers has the function to change in each file, and the expression for its data.
var plantedParsers = map[string]struct{ function, data string }{
	"shared/rows/json_members.go":           {"iterateMembers", "string(text)"},
	"shared/api/decode.go":                  {"Decode", "string(data)"},
	"shared/protocol/output_text.go":        {"ExtractSamples", "body.Raw"},
	"executor/internal/upstream/summary.go": {"summarizeResponse", "string(body)"},
}

// buildWithPlantedPanics returns the path of the binary.
func buildWithPlantedPanics(t *testing.T) string {
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for file, parser := range plantedParsers {
		path := harness.Must(filepath.Abs(filepath.Join("..", "..", file)))(t)
		source := harness.ReadFile(t, path)
		signature := regexp.MustCompile(`(?m)^func ` + parser.function + `\(.*\{$`).FindString(source)
		harness.AssertContains(t, file, signature, parser.function)
		source = strings.Replace(source, signature, signature+" plantPanic("+parser.data+")", 1)
		source = strings.Replace(source, "import (", `import (plantedstrings "strings"; planteddebug "runtime/debug"`, 1)
		overlay.Replace[path] = harness.WriteFile(t, filepath.Base(file), source+plantedSource)
	}
	overlayPath := harness.WriteFile(t, "overlay.json", string(harness.Must(json.Marshal(overlay))(t)))
	binary := filepath.Join(t.TempDir(), "barge")
	build := exec.Command("go", "build", "-overlay", overlayPath, "-o", binary, "../../cmd/barge")
	build.Stderr = os.Stderr
	harness.RequireNoError(t, build.Run())
	return binary
}

func TestPlantedPanicFailsOnlyItsRowOrRequest(t *testing.T) {
	if !*shouldPlantPanics {
		t.Skip("it compiles a binary; run it alone, with -plant-panics")
	}
	t.Setenv("BARGE_BIN", buildWithPlantedPanics(t))
	const secret = "private-text"
	live := fake.Start(t, fake.Options{})
	f := newFixture(t, openAI, fixtureOptions{
		args:   []string{"--nats-listen", "127.0.0.1:0"},
		config: "  live: {base_url: " + live.URL + "}\nmodels: [{name: m, upstream: cloud}, {name: live, upstream: live}]",
	})
	formatLine := func(model, caller string) string {
		return harness.Line("marked", harness.Chat, harness.ChatBody(model, secret+" PANIC("+caller+")"))
	}
	checkRows := func(model, markedLine string, expectedDeadLetterCount int) string {
		t.Helper()
		padding := harness.Line("long", harness.Chat, harness.ChatBody("live", strings.Repeat("x", 1000))) // for a plan
		ids := harness.IDs("row", 20)
		id := f.Submit(harness.Lines(model, ids...) + markedLine + padding).ID
		ended := f.AwaitStatus(id, "completed")
		harness.AssertEqual(t, "dead letters with "+markedLine, ended.Counts.Failed, expectedDeadLetterCount)
		if expectedDeadLetterCount > 0 {
			harness.AssertEqual(t, "the code", f.DeadLetters(id)[0].ErrorCode, "internal_panic")
		}
		return id
	}
	checkFailure := func(response harness.Response) {
		t.Helper()
		harness.AssertEqual(t, "the code", response.Get("error.code").Str, "internal_panic")
		harness.AssertNotContains(t, "the error", response.Body, secret)
	}

	for _, caller := range []string{"/producer.", "/rowplan.", "recoverQueues"} {
		checkRows("m", formatLine("m", caller), 0)
	}
	checkRows("m", formatLine("m", "partBuilder"), 1)
	checkRows("m", formatLine("m", "collector"), 1)
	checkRows("live", formatLine("live", "/dispatch."), 1)
	for model, upstream := range map[string]*fake.Upstream{"m": f.model, "live": live} {
		markedLine := harness.Lines(model, "marked")
		upstream.SetScript(harness.ReplyToRows(fake.Reply{Text: secret + " PANIC(/executor/)"}, "marked"))
		checkRows(model, markedLine, 1)
		upstream.SetScript(harness.ReplyToRows(fake.Reply{Text: secret + " PANIC(/export.)"}, "marked"))
		exported, err := f.Try(http.MethodGet, "/v1/batches/"+checkRows(model, markedLine, 0)+"/results?format=csv", nil)
		harness.AssertEqual(t, "the export failed", err != nil || exported.Status == http.StatusInternalServerError, true)
	}

	f.provider.PauseProcessing(0)
	cancelled := f.Submit(formatLine("m", "/aggregate.")).ID
	f.Act(cancelled, "cancel")
	f.AwaitStatus(cancelled, "cancelled")
	checkFailure(harness.Must(f.TryUpload("rows.jsonl", strings.NewReader(formatLine("m", "/handler."))))(t))

	conn := harness.ConnectNATS(t, f.NATSURL(), nats.UserInfo("default", harness.Key))
	request := func(name, body string) string {
		msg := &nats.Msg{Subject: "barge.v1." + name, Data: []byte(body), Header: nats.Header{"Idempotency-Key": {"k"}}}
		return string(harness.Must(conn.RequestMsg(msg, harness.WaitTimeout))(t).Data)
	}
	checkFailure(harness.Response{Body: request("batches.get", fmt.Sprintf(`{"id":"%s PANIC(/natsapi.)"}`, secret))})
	request("submit", `{"requests":[`+formatLine("m", "/handler.")+`]}`)
	harness.WaitUntil(t, "the submit's rejection", func() bool {
		return strings.Contains(request("batches.get", `{"idempotency_key":"k"}`), "internal_panic")
	})

	harness.AssertContains(t, "the log", f.Stderr(), "rows.plantPanic")
	harness.AssertNotContains(t, "the log", f.Stderr(), secret)
	harness.AssertEqual(t, "exit status", f.Stop(), 0)
}
