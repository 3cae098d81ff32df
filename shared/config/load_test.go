package config

import (
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

type environment map[string]string

func load(t testing.TB, text, upstream string, env environment) (*Config, error) {
	t.Helper()
	source := Source{Upstream: upstream, Getenv: func(name string) (string, bool) {
		text, ok := env[name]
		return text, ok
	}}
	if text != "" {
		source.File = filepath.Join(t.TempDir(), "barge.yaml")
		if err := os.WriteFile(source.File, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(source)
}

func mustLoad(t *testing.T, text, upstream string, env environment) *Config {
	t.Helper()
	c, err := load(t, text, upstream, env)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func assertEqual(t *testing.T, what string, actual, expected any) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("%s: actual %+v, expected %+v", what, actual, expected)
	}
}

const allFieldsYAML = `
upstreams:
  gpu: &gpu
    base_url: [http://a:8000/v1/, "http://${HOST}/v1"]
    api_key: ${GPU_KEY}
    mode: proxy
    max_concurrency: ${SLOTS}
    requests_per_minute: 60
    tokens_per_minute: 1_000_000
    embedding_batch_size: 64
    timeout: 90s
    max_attempts: 2
    max_hold: 1d12h
    server: vLLM
    max_tokens_field: max_completion_tokens
    default_max_tokens: 99
    sampling: drop
    stream: Always
    discovery: DNS
    reserved_concurrency: 2
    active_hours: 22:00-06:00 Europe/Paris
    headers: {x-team: research, X-Slots: " ${SLOTS}"}
    extra_body:
      priority: ${SLOTS}
      user: "${SLOTS}"
      seed: 9007199254740993
      nested: {list: [.5, True, ~, "$${HOST}", 2024-01-01]}
  azure:
    <<: *gpu
    type: Azure
    base_url: https://z
    api_version: 2024-10-21
models:
  - {name: big, upstream: gpu, upstream_model: org/big, fallback: small, price: {input: 0.15, output: 0.6}}
  - {name: "*", upstream: azure, price: {input: 2, cached_input: 0}}
workspaces:
  research:
    budget_usd: 50
    budget_period: month
    max_priority: 10
    keys:
      - {name: ci, key: "${CI_KEY}", models: [big, small]}
admin_keys: [{name: oncall, key: 007}]
retention: 30d
min_completion_window: 7d
public_url: https://batch.example.com/prefix/
tls: {cert_file: c.pem, key_file: k.pem}
webhooks:
  urls: ["https://hooks.example.com/batch?token=1"]
  secret: [whsec_b25l, whsec_dHdv]
  allow_networks: [127.0.0.1/8, "::1"]
nats: {replicas: 3, tls: {ca_file: ca.pem}}
limits: {buffer_bytes: 64MiB, rows: 10, file_bytes: 1GB, row_bytes: 2 MiB, id_bytes: 64, depth: 9, models: 3,
  response_bytes: 1000, min_free_disk: 1GiB}
execution: {cancel_grace: 0s, shutdown_grace: 2s, ack_wait: 3s}
telemetry: {record_content: true}
`

var allFieldsEnv = environment{"HOST": "b", "GPU_KEY": "a: b # c\n", "SLOTS": "32", "CI_KEY": "}, {name: x"}

func TestEveryFieldIsRead(t *testing.T) {
	c := mustLoad(t, allFieldsYAML, "", allFieldsEnv)
	gpu := Upstream{
		Name:                "gpu",
		Type:                TypeOpenAI,
		BaseURLs:            []string{"http://a:8000/v1", "http://b/v1"},
		APIKey:              "a: b # c",
		MaxConcurrency:      32,
		RequestsPerMinute:   60,
		TokensPerMinute:     1e6,
		EmbeddingBatchSize:  64,
		Timeout:             90 * time.Second,
		MaxAttempts:         2,
		MaxHold:             36 * time.Hour,
		Server:              "vllm",
		MaxTokensField:      "max_completion_tokens",
		DefaultMaxTokens:    99,
		Sampling:            "drop",
		Stream:              StreamAlways,
		Discovery:           DiscoveryDNS,
		ReservedConcurrency: new(2),
		ActiveHours:         mustParseActiveHours(t, "22:00-06:00 Europe/Paris"),
		Headers:             http.Header{"X-Team": {"research"}, "X-Slots": {"32"}},
		Mode:                ModeProxy,
		Native:              defaultNative(),
		ExtraBody: []byte(
			`{"priority":32,"user":"32","seed":9007199254740993,"nested":{"list":[0.5,true,null,"${HOST}","2024-01-01"]}}`),
	}
	azure := gpu
	azure.Name = "azure"
	azure.Type = TypeAzure
	azure.BaseURLs = []string{"https://z"}
	azure.APIVersion = "2024-10-21"
	expected := Default()
	expected.Upstreams["gpu"] = &gpu
	expected.Upstreams["azure"] = &azure
	expected.Models = []Model{
		{
			Name:          "big",
			Upstream:      "gpu",
			UpstreamModel: "org/big",
			Fallback:      "small",
			Price:         &Price{Input: 0.15, CachedInput: 0.15, Output: 0.6},
		},
		{Name: "*", Upstream: "azure", Price: &Price{Input: 2}},
	}
	expected.Workspaces["research"] = &Workspace{
		Name: "research", BudgetUSD: new(50.0), BudgetMonthly: true, MaxPriority: 10,
		Keys: []Key{{Name: "ci", Secret: "}, {name: x", Models: []string{"big", "small"}}},
	}
	expected.AdminKeys = []Key{{Name: "oncall", Secret: "007"}}
	expected.Retention = 720 * time.Hour
	expected.MinCompletionWindow = 168 * time.Hour
	expected.PublicURL = "https://batch.example.com/prefix"
	expected.TLS = TLS{CertFile: "c.pem", KeyFile: "k.pem"}
	expected.NATS = NATS{Replicas: 3, TLS: TLS{CAFile: "ca.pem"}}
	expected.Webhooks = Webhooks{
		URLs: []string{"https://hooks.example.com/batch?token=1"}, Secrets: []string{"whsec_b25l", "whsec_dHdv"},
		AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")},
	}
	expected.Limits = Limits{ResponseBytes: 1000, MinFreeDisk: 1 << 30, BufferBytes: 64 << 20}
	in := &expected.Limits.Input
	in.Rows = 10
	in.FileBytes = 1e9
	in.RowBytes = 2 << 20
	in.IDBytes = 64
	in.Depth = 9
	in.Models = 3
	expected.Execution = Execution{ShutdownGrace: 2 * time.Second, AckWait: 3 * time.Second}
	expected.Telemetry = Telemetry{RecordContent: true}
	assertEqual(t, "gpu", c.Upstreams["gpu"], &gpu)
	assertEqual(t, "the configuration", c, expected)
}

func TestEmptyFileGivesDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "---\n", "\ufeffupstreams:\r\nmodels:\r\n"} {
		assertEqual(t, text, mustLoad(t, text, "", nil), Default())
	}
}

func TestErrorsNameLineAndOmitSecrets(t *testing.T) {
	const one = "upstreams: {a: {base_url: http://a}}\n"
	const two = "upstreams: {a: {base_url: http://a}, b: {base_url: http://b}}\n"
	for _, test := range []struct{ text, expected string }{
		{"\nupstream: {}", `line 2: the file: unknown field "upstream"; the fields here are admin_keys,`},
		{"upstreams:\n a:\n  base_url: http://a\n  timeot: 1s", `line 4: upstreams.a: unknown field "timeot"`},
		{"upstreams:\n a:\n  api_key: ${NOPE}", "line 3: upstreams.a.api_key: the environment variable NOPE is not set"},
		{"upstreams:\n a:\n  api_key: ${A:-s3cret}", "line 3: upstreams.a.api_key: a variable is written ${NAME}"},
		{"upstreams:\n a:\n  type: openai", "line 3: upstreams.a: base_url is missing"},
		{"upstreams:\n a: {base_url: 'u:s3cret@a/v1'}", "line 2: upstreams.a.base_url: expected a URL"},
		{"upstreams:\n a: {base_url: 'http://a?key=s3cret'}", "line 2: upstreams.a.base_url: a base URL cannot"},
		{"upstreams:\n a.b: {base_url: http://a}", "line 2: upstreams: expected a name"},
		{"upstreams:\n echo: {base_url: http://a}", "line 2: upstreams: the name echo is taken"},
		{"upstreams:\n a: {native: {price_factor: 50}}", "line 2: upstreams.a.native.price_factor"},
		{"upstreams:\n a: {timeout: 30}", "line 2: upstreams.a.timeout: expected a duration with its unit"},
		{"upstreams:\n a: {timeout: '${SECRET}'}", `got "${SECRET}"`},
		{"upstreams:\n a: {server: '${SECRET}'}", "must be one of: openai, vllm"},
		{"upstreams:\n a: {max_concurrency: 0}", "line 2: upstreams.a.max_concurrency: expected a whole number from 1"},
		{"upstreams:\n a: {extra_body: {stream: true}}", "line 2: upstreams.a.extra_body: cannot set stream"},
		{"upstreams:\n a: {extra_body: {<<: {model: x}}}", "cannot set model"},
		{"upstreams:\n a: {extra_body: {x: .inf}}", "a number that JSON can hold"},
		{"upstreams:\n a: {extra_body: &x {y: *x}}", "contains itself"},
		{"upstreams:\n a: {stream: true}", "line 2: upstreams.a.stream: expected one of auto, always, never"},
		{"upstreams:\n a: {headers: {X-Key:s3cret}}", "line 2: upstreams.a.headers: expected a header such as"},
		{"upstreams:\n a: {headers: {X-Key:s3cret: [a]}}", "line 2: upstreams.a.headers: expected a single value"},
		{"upstreams:\n a: {headers: ['X-Key: s3cret']}", "line 2: upstreams.a.headers: expected lines"},
		{"upstreams:\n a: {headers: {X-Key: \"s3cret\\nA: b\"}}", "X-Key cannot hold a line break"},
		{"upstreams:\n a: {headers: {X-Key: s3cret, x-key: b}}", "X-Key is set twice"},
		{"upstreams:\n a: {headers: {X-Key: }}", "X-Key has no value"},
		{"upstreams:\n a: {headers: {content-length: 1}}", "Content-Length cannot be set"},
		{"upstreams:\n a: {headers: {Host: 'http://s3cret/'}}", "Host must be a host name"},
		{"upstreams:\n a: {discovery: srv}", `line 2: upstreams.a.discovery: expected static or dns; got "srv"`},
		{"upstreams:\n a: {discovery: dns, base_url: 'http://u:s3cret@[::1]:80'}", "needs a host name in base_url"},
		{"upstreams:\n a: {discovery: dns, base_url: 'http://a', mode: native}", "cannot be used with mode: native"},
		{"upstreams:\n a: {reserved_concurrency: -1}", "reserved_concurrency: expected auto or a whole number"},
		{"upstreams:\n a: {active_hours: '${SECRET}'}", `active_hours: expected "[DAYS] HH:MM-HH:MM [ZONE]"`},
		{"upstreams:\n a: {active_hours: [1:00-2:00, 1:00-2:00 Paris]}", "active_hours[1]: timezone must be an IANA"},
		{"retention: 1d\nretention: 2d", "line 2"},
		{"retention: -1d", "line 1: retention"},
		{"retention: 1d\n---\nretention: 2d", "line 2: a second YAML document"},
		{"limits:\n\trows: 1", "indent with spaces"},
		{"just text", "line 1: the file: expected lines"},
		{two, "line 1: upstreams: with several upstreams"},
		{two + "models: [{name: m}]", "line 2: models[0]: upstream is missing; the upstreams are a, b"},
		{one + "models: [{name: m, upstream: c}]", `line 2: models[0]: unknown upstream "c"`},
		{one + "models: [{name: m, fallback: n}]", `line 2: models[0]: no entry of models serves the fallback "n"`},
		{one + "models: [{name: '*', fallback: n}]", "cycle: * -> n -> n"},
		{one + "models: [{name: m, fallback: echo}]", "never stands in"},
		{one + "models: [{name: m, upstream: echo}]", "never stands in"},
		{one + "models: [{name: m, price: {input: NaN}}]", "line 2: models[0].price.input: expected an amount"},
		{"admin_keys: [{name: a, key:s3cret}]", "line 1: admin_keys[0]: unknown field (is a space missing"},
		{"admin_keys: [{name: a, key: ${SECRET}}]", `write "${NAME}" in quotes`},
		{"admin_keys: [{name: a, key: *s3cret}]", "put it in quotes"},
		{"admin_keys: [s3cret]", "line 1: admin_keys[0]: expected lines"},
		{"admin_keys: [{name: a, key: ''}]", "key is missing or empty"},
		{"admin_keys: [{name: a, key: k, models: [m]}]", `unknown field "models"`},
		{"workspaces: {w: {keys: [{name: a, models: []}]}}", "the list is empty"},
		{"workspaces: {'a>': {}}", "line 1: workspaces: expected a name"},
		{"webhooks: {secret: s3cretAA}", "line 1: webhooks.secret: expected whsec_"},
		{"tls: {cert_file: c}", "give both"},
		{"limits: {row_bytes: big}", "expected a size"},
		{
			"admin_keys:\n- {name: a, key: x}\n- {name: a, key: y}",
			"line 3: admin_keys[1]: the key on line 2 has the same name",
		},
		{
			one + "models:\n- {name: m, fallback: n}\n- {name: n, fallback: m}",
			"line 3: models[0]: the fallbacks form a cycle: m -> n -> m",
		},
		{
			"admin_keys: [{name: a, key: s3cret}]\nworkspaces: {w: {keys: [{name: b, key: s3cret}]}}",
			"line 2: workspaces.w.keys[0]: the key on line 1 has the same secret",
		},
	} {
		_, err := load(t, test.text, "", environment{"SECRET": "s3cret"})
		if err == nil || !strings.Contains(err.Error(), test.expected) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s\nactual: %v\nexpected: %s", test.text, err, test.expected)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(allFieldsYAML)
	f.Add(
		"upstreams: {a: {base_url: http://a, extra_body: {a: [1, {b: c}]}}}\nmodels: [{name: m, fallback: n}, {name: n}]")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := load(t, text, "", allFieldsEnv)
		if err != nil {
			return
		}
		for _, m := range c.Models {
			if u := c.Upstreams[m.Upstream]; u == nil || u.ExtraBody != nil && !u.ExtraBody.IsValid() {
				t.Errorf("model %q has the upstream %+v", m.Name, u)
			}
		}
	})
}
