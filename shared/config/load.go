package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"go.yaml.in/yaml/v4"
)

// Source specifies where Load reads settings.
type Source struct {
	File     string // YAML; empty for none
	Upstream string // the base URL of one OpenAI-compatible upstream that serves every model
	// UpstreamHeaders, each of the form "Name: value", and UpstreamStream are the settings of Upstream.
	UpstreamHeaders []string
	UpstreamStream  string
	Fleet           FleetFlags
	// Getenv looks up an environment variable. The default is os.LookupEnv.
	Getenv func(string) (string, bool)
}

// Load reads and validates the settings. An error names the invalid line, and never contains a secret.
func Load(source Source) (*Config, error) {
	l := &loader{
		Config: Default(),
		file:   source.File, getenv: source.Getenv,
		keyNames:     map[string]value{},
		keySecrets:   map[string]value{},
		natsAccounts: map[string]value{},
	}
	if l.getenv == nil {
		l.getenv = os.LookupEnv
	}
	if source.File != "" {
		root, err := parseFile(source.File)
		if err != nil {
			return nil, err
		}
		l.readRoot(value{reader: &l.reader, node: root})
	}
	l.completeRoutes(l.addImplicitUpstreams(source.Upstream))
	l.applyUpstreamFlags(source)
	l.applyFleetFlags(source.Fleet)
	l.addKeyFromEnvironment()
	l.applyDefaultPriorities()
	if l.err != nil {
		return nil, l.err
	}
	return l.Config, nil
}

// loader builds a Config, and records the YAML positions that later errors cite.
type loader struct {
	*Config
	reader

	upstreamsValue value
	modelValues    []value // parallel to Models
	keyNames       map[string]value
	keySecrets     map[string]value
	natsAccounts   map[string]value
}

var (
	unquotedVariablePattern = regexp.MustCompile(`(?m)^[^#\n]*[{\[][^\n]*[\s\[,]\$\{`)
	// An unquoted secret that starts with * is parsed as an alias, whose error would quote it.
	unknownAnchorPattern = regexp.MustCompile(`unknown anchor '.*' referenced`)
)

func parseFile(path string) (*yaml.Node, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	root, err := parseYAML(text)
	if err == nil {
		return root, nil
	}
	message := unknownAnchorPattern.ReplaceAllString(err.Error(),
		"a value starts with * but names no anchor; put it in quotes")
	if bytes.Contains(text, []byte("\n\t")) {
		message += " (indent with spaces, not tabs)"
	} else if unquotedVariablePattern.Match(text) {
		message += ` (inside {...} or [...], write "${NAME}" in quotes)`
	}
	return nil, fmt.Errorf("%s: %s", path, message)
}

func parseYAML(text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root *yaml.Node
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, err
		}
		// Decoding rejects duplicate fields, and aliases that are cyclic or expand excessively.
		var content any
		if err := document.Decode(&content); err != nil {
			return nil, err
		}
		if content == nil {
			continue
		}
		if root != nil {
			return nil, fmt.Errorf("line %d: a second YAML document starts here; the file must hold only one", document.Line)
		}
		root = document.Content[0]
	}
}
