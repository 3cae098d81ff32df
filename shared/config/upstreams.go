package config

import (
	"encoding/json/jsontext"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/barge/barge/shared/translate"
)

func (l *loader) readUpstreams(v value) {
	l.upstreamsValue = v
	for _, m := range v.members() {
		name := readSubjectName(m.name)
		if l.Upstreams[name] != nil {
			m.name.failf("the name %s is taken (%s is the built-in upstream)", m.name.node.Value, Echo)
		}
		l.addUpstream(readUpstream(name, m.value))
	}
}

func (l *loader) addUpstream(u *Upstream) {
	if u.Server == "" && (u.Type == TypeAzure || slices.Contains(u.BaseURLs, openAIBaseURL)) {
		u.Server = translate.ServerOpenAI
	}
	l.Upstreams[u.Name] = u
}

var (
	readType           = readOneOf[UpstreamType](string(TypeOpenAI), string(TypeAnthropic), string(TypeAzure))
	streamModes        = []string{string(StreamAuto), string(StreamAlways), string(StreamNever)}
	readStreamMode     = readOneOf[StreamMode](streamModes...)
	readServer         = readTranslationSetting(func(s string) translate.Target { return translate.Target{Server: s} })
	readSampling       = readTranslationSetting(func(s string) translate.Target { return translate.Target{Sampling: s} })
	readMaxTokensField = readTranslationSetting(func(s string) translate.Target {
		return translate.Target{TokenLimitField: s}
	})
)

// maxEmbeddingBatchSize is the most inputs that OpenAI accepts in a call.
const maxEmbeddingBatchSize = 2048

func readUpstream(name string, v value) *Upstream {
	u := NewUpstream(name, TypeOpenAI)
	fieldReaders{
		"type":                 setField(&u.Type, readType),
		"base_url":             setList(&u.BaseURLs, readWith(ParseBaseURL)),
		"api_key":              setField(&u.APIKey, readWith(parseSecret)),
		"api_version":          setField(&u.APIVersion, value.text),
		"mode":                 setField(&u.Mode, readOneOf[Mode](string(ModeProxy), string(ModeNative))),
		"native":               setField(&u.Native, readNative),
		"max_concurrency":      setField(&u.MaxConcurrency, readIntBetween(1, maxConcurrencySetting)),
		"reserved_concurrency": setField(&u.ReservedConcurrency, readQuoting(parseReservedConcurrency)),
		"discovery":            setField(&u.Discovery, readQuoting(parseDiscovery)),
		"active_hours":         setList(&u.ActiveHours, readQuoting(ParseActiveWindow)),
		"requests_per_minute":  setField(&u.RequestsPerMinute, readIntAtLeast(0)),
		"tokens_per_minute":    setField(&u.TokensPerMinute, readIntAtLeast(0)),
		"timeout":              setField(&u.Timeout, readDurationAtLeast(time.Millisecond)),
		"max_attempts":         setField(&u.MaxAttempts, readIntBetween(1, 1000)),
		"max_hold":             setField(&u.MaxHold, readDurationAtLeast(time.Millisecond)),
		"extra_body":           setField(&u.ExtraBody, readExtraBody),
		"headers":              setField(&u.Headers, readHeaders),
		"stream":               setField(&u.Stream, readStreamMode),
		"embedding_batch_size": setField(&u.EmbeddingBatchSize, readIntBetween(1, maxEmbeddingBatchSize)),
		"prompt_cache":         setField(&u.PromptCache, readPromptCacheMode),
		"default_max_tokens":   setField(&u.DefaultMaxTokens, readIntAtLeast(1)),
		"server":               setField(&u.Server, readServer),
		"max_tokens_field":     setField(&u.MaxTokensField, readMaxTokensField),
		"sampling":             setField(&u.Sampling, readSampling),
	}.read(v)
	if len(u.BaseURLs) == 0 {
		v.failf("base_url is missing")
	}
	if err := u.validateDiscovery(); err != nil {
		v.failf("%v", err)
	}
	return u
}

// readTranslationSetting returns a reader of a setting that package translate validates.
func readTranslationSetting(buildTarget func(string) translate.Target) func(value) string {
	return func(v value) string {
		text := strings.ToLower(v.text())
		if buildTarget(text).Validate() != nil {
			v.failf("%v", buildTarget(v.node.Value).Validate()) // as written, not as substituted
		}
		return text
	}
}

func readExtraBody(v value) jsontext.Value {
	members := v.members()
	for _, m := range members {
		if name := m.name.text(); name == "model" || name == "stream" {
			m.name.failf("cannot set %s: use the model's upstream_model or the upstream's stream setting", name)
		}
	}
	if len(members) == 0 {
		return nil
	}
	body := jsontext.Value(appendJSON(nil, v))
	if !body.IsValid() {
		v.failf("holds a field twice")
	}
	return body
}

func appendJSON(b []byte, v value) []byte {
	switch v.node.Kind {
	case yaml.MappingNode:
		b = append(b, '{')
		for i, m := range v.members() {
			b = append(appendQuoted(appendComma(b, i), m.name.text()), ':')
			b = appendJSON(b, m.value)
		}
		return append(b, '}')
	case yaml.SequenceNode:
		b = append(b, '[')
		for i, item := range v.items() {
			b = appendJSON(appendComma(b, i), item)
		}
		return append(b, ']')
	default:
		return appendScalar(b, v)
	}
}

func appendScalar(b []byte, v value) []byte {
	text := v.text()
	// An unquoted ${N} may stand for a number, and a number keeps its digits.
	literal := jsontext.Value(text)
	if v.node.Style == 0 && literal.IsValid() && slices.Contains([]jsontext.Kind{'0', 't', 'f'}, literal.Kind()) {
		return append(b, text...)
	}
	switch v.node.Tag {
	case "!!null":
		return append(b, "null"...)
	case "!!bool":
		return append(b, jsontext.Bool(readBool(v)).String()...)
	case "!!int", "!!float": // in a form that only YAML has, such as .5
		var n float64
		v.expect(v.node.Decode(&n) == nil && jsontext.Value(jsontext.Float(n).String()).IsValid(),
			"a number that JSON can hold")
		return append(b, jsontext.Float(n).String()...)
	}
	return appendQuoted(b, text)
}

func appendQuoted(b []byte, text string) []byte {
	b, _ = jsontext.AppendQuote(b, text) // the only error is for invalid UTF-8, which it replaces
	return b
}

func appendComma(b []byte, index int) []byte {
	if index == 0 {
		return b
	}
	return append(b, ',')
}
