package main

import (
	"encoding/base64"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(workload{
		name:        "backup",
		description: "backups of 256 MB of files while 100,000 rows run, and a restore",
		isLarge:     true,
		run:         measureBackup,
	})
}

// generateIncompressibleFile returns batch lines with about 16 MB of random prompts.
func generateIncompressibleFile() string {
	var lines strings.Builder
	random := rand.NewChaCha8([32]byte{})
	prompt := make([]byte, 750_000)
	for _, id := range harness.IDs("stored", 16) {
		_, _ = random.Read(prompt) // it never fails
		lines.WriteString(harness.Line(id, harness.Chat,
			harness.ChatBody(harness.Model, base64.StdEncoding.EncodeToString(prompt))))
	}
	return lines.String()
}

func measureBackup(t *trial) {
	const rowCount, fileCount = 100_000, 16
	t.start(fake.Options{CountOnly: true})
	content := generateIncompressibleFile()
	for range fileCount {
		t.server.Upload("stored.jsonl", content)
	}
	backupPath := filepath.Join(t.TempDir(), "backup.zip")
	timeCommand := func(name, dataDirectory string) float64 {
		start := time.Now()
		command := harness.Run(t, harness.Command{Args: []string{name, "--data", dataDirectory, backupPath}})
		if command.Wait() != 0 {
			t.Errorf("barge %s: %s", name, command.Stderr())
		}
		return time.Since(start).Seconds()
	}
	t.report("idle backup, s", timeCommand("backup", t.server.Options.DataDir))
	usualRate := perSecond(rowCount, t.timeBatch(generateBatchFile("usual", rowCount)))
	t.report("rows/s", usualRate)

	var hasEnded atomic.Bool
	var backupSeconds []float64
	var backups sync.WaitGroup
	backups.Go(func() {
		for len(backupSeconds) == 0 || !hasEnded.Load() {
			t.requireNoError(os.Remove(backupPath))
			backupSeconds = append(backupSeconds, timeCommand("backup", t.server.Options.DataDir))
		}
	})
	rate := perSecond(rowCount, t.timeBatch(generateBatchFile("busy", rowCount)))
	hasEnded.Store(true)
	backups.Wait()
	t.report("share of that rate during backups", rate/usualRate)
	t.report("busy backup, s", median(backupSeconds))
	t.report("restore, s", timeCommand("restore", t.TempDir()))
}
