package config

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const maxSecretFileBytes = 64 << 10

// readSecretFile returns the content of the file at path, without surrounding white space. An empty file is an error,
// since it is most likely being replaced.
func readSecretFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxSecretFileBytes+1))
	text := strings.TrimSpace(string(content))
	switch {
	case err != nil:
		return "", err
	case len(content) > maxSecretFileBytes:
		return "", fmt.Errorf("the file %s has more than %d bytes", path, maxSecretFileBytes)
	case text == "":
		return "", fmt.Errorf("the file %s is empty", path)
	}
	return text, nil
}

// readFileReference returns the value of ${file:path}. path may hold variables of the form $NAME.
func (v value) readFileReference(path string) string {
	text, err := readSecretFile(os.Expand(path, v.getVariable))
	if err != nil {
		v.failf("%v", err)
	}
	return text
}

// LookupSecret returns the environment variable name, or the content of the file that name_FILE names, or "".
func LookupSecret(name string) (string, error) { return lookupSecret(os.LookupEnv, name) }

func lookupSecret(getenv func(string) (string, bool), name string) (string, error) {
	text, _ := getenv(name)
	path, _ := getenv(name + "_FILE")
	if path == "" {
		return text, nil
	}
	if text != "" {
		return "", fmt.Errorf("%s and %[1]s_FILE are both set; unset one", name)
	}
	text, err := readSecretFile(path)
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return text, nil
}
