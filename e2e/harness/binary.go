package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// Binary returns the path of the barge binary, building it on first use.
func Binary(t T) string {
	t.Helper()
	path, err := buildBinaryOnce()
	RequireNoError(t, err)
	return path
}

var buildBinaryOnce = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("BARGE_BIN"); path != "" {
		return filepath.Abs(path)
	}
	const module = "github.com/barge/barge"
	e2e, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module+"/e2e").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout (run inside it, or set BARGE_BIN): %w", err)
	}
	// At a fixed path, an unchanged binary is not linked again for each package.
	dir := filepath.Join(strings.TrimSpace(string(e2e)), ".bin")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "barge")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, module+"/cmd/barge")
	// With GOTMPDIR in the same directory, the binary is renamed atomically, so a package that is already running
	// never starts a partial file.
	build.Env = append(os.Environ(), "GOTMPDIR="+dir)
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build barge: %w\n%s", err, output)
	}
	return path, nil
})
