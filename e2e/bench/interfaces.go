package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/native/provider"
)

// A clientInterface is one method of submitting rows to Barge and downloading their results.
type clientInterface struct {
	name string
	// prepare formats the rows, and returns the function that is timed.
	prepare func(*trial, rowSet) func() resultParser
	// model selects the upstream. Empty selects the default.
	model string
	// startServer, if set, replaces startDefaultServer.
	startServer func(*trial)
	// A tabular input has one model and no escapes. isChatOnly excludes embeddings.
	isTabular, isChatOnly bool
}

// A model's rows go to the upstream of the same name. One fake serves all upstreams.
const (
	anthropicModel = "anthropic"
	nativeModel    = "native"
	// The responses of schemaModel are wrapped in a JSON object.
	schemaModel = "schema"
)

var (
	fileInterface      = clientInterface{name: "file", prepare: prepareFile}
	inlineInterface    = clientInterface{name: "inline", prepare: prepareInline}
	messagesInterface  = clientInterface{name: "messages", prepare: prepareMessageBatch, isChatOnly: true}
	anthropicInterface = clientInterface{
		name:       "to-anthropic",
		prepare:    prepareFile,
		model:      anthropicModel,
		isChatOnly: true,
	}
	csvInterface    = clientInterface{name: "csv", prepare: prepareCSV, isTabular: true}
	runInterface    = clientInterface{name: "run", prepare: prepareRunCommand, startServer: func(*trial) {}}
	natsInterface   = clientInterface{name: "nats", prepare: prepareTypedNATS}
	nativeInterface = clientInterface{name: "native", prepare: prepareNative, model: nativeModel}

	clientInterfaces = []clientInterface{
		fileInterface,
		inlineInterface,
		messagesInterface,
		anthropicInterface,
		csvInterface,
		{name: "panel", prepare: preparePanel, isTabular: true},
		{name: "schema", prepare: prepareSchema, model: schemaModel, isTabular: true, isChatOnly: true},
		{name: "submit", prepare: prepareSubmitCommand},
		runInterface,
		natsInterface,
		nativeInterface,
		{
			name:        "cluster",
			prepare:     prepareFile,
			startServer: func(t *trial) { t.startServer(t.startCluster(false)(everyService)) },
		},
	}
)

func (w clientInterface) supportsProfile(s rowProfile) bool {
	isTabular := !s.isEscaped && s.modelCount <= 1
	return (!w.isChatOnly || !s.isEmbeddings) && (!w.isTabular || isTabular)
}

// startFor starts the fake upstream and a server for an interface and a row profile.
func (t *trial) startFor(w clientInterface, s rowProfile) {
	t.startUpstream(fake.Options{Script: func(call fake.Call) fake.Reply {
		reply := s.reply(call)
		if call.Model == schemaModel {
			reply.Text = `{"text":` + harness.Quote(reply.Text) + `}`
		}
		return reply
	}})
	if w.startServer != nil {
		w.startServer(t)
	} else {
		t.startDefaultServer()
	}
}

func (t *trial) startDefaultServer() {
	t.provider = provider.Listen(t.fake, provider.Options{})
	t.Cleanup(t.provider.Close)
	t.startServer(harness.Options{Args: []string{"--nats-listen", "127.0.0.1:0"}, Config: fmt.Sprintf(`
upstreams:
  openai: {base_url: %q}
  anthropic: {base_url: %q, type: anthropic}
  native: {base_url: %q, api_key: %s, mode: native}
models: [{name: "anthropic*", upstream: anthropic}, {name: "native*", upstream: native}, {name: "*", upstream: openai}]
`, t.fake.URL, t.fake.Origin, t.provider.Origin+"/v1", provider.Key)})
}

// timeInterface times a batch on an idle server, and checks its results.
func (t *trial) timeInterface(w clientInterface, s rowSet) timing {
	s.model = cmp.Or(w.model, s.model)
	run := w.prepare(t, s)
	time.Sleep(20 * time.Millisecond)
	var read resultParser
	measured := t.timeWork(func() { read = run() })
	t.checkResults(s, read())
	return measured
}
