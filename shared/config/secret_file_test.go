package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSecretsFromFiles(t *testing.T) {
	directory := t.TempDir()
	for name, content := range map[string]string{
		"key": "s3cret ${HOME}\n", "empty": "\n", "large": strings.Repeat("s3cret", maxSecretFileBytes),
	} {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	formatFile := func(name string) string { return `admin_keys: [{name: a, key: "${file:$DIR/` + name + `}"}]` }
	keyFile := filepath.Join(directory, "key")
	c := mustLoad(t, formatFile("key"), "http://gpu/v1", environment{"DIR": directory, "BARGE_UPSTREAM_KEY_FILE": keyFile})
	assertEqual(t, "the admin key", c.AdminKeys[0].Secret, "s3cret ${HOME}")
	assertEqual(t, "the upstream's key", c.Upstreams[flagUpstream].APIKey, "s3cret ${HOME}")

	for expected, c := range map[string]struct {
		text string
		env  environment
	}{
		"line 1: admin_keys[0].key: open": {formatFile("missing"), environment{"DIR": directory}},
		"is empty":                        {formatFile("empty"), environment{"DIR": directory}},
		"has more than":                   {formatFile("large"), environment{"DIR": directory}},
		"DIR is not set":                  {formatFile("key"), nil},
		"are both set":                    {"", environment{"BARGE_API_KEY": "s3cret", "BARGE_API_KEY_FILE": keyFile}},
	} {
		_, err := load(t, c.text, "", c.env)
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, expected an error with %q and no secret", err, expected)
		}
	}
}
