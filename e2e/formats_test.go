package e2e_test

import (
	"archive/zip"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/e2e/harness"
)

var (
	shouldArchiveFormat = flag.Bool("keep-format", false, "write testdata/format-N.zip for a format that has none yet")
	previousBinary      = flag.String("previous-binary", "", "an earlier release, whose data the tests then open too")
)

// Each archive is a data directory that a release wrote, after a kill -9.
func TestEveryReleasedFormatOpensWhole(t *testing.T) {
	t.Parallel()
	if *shouldArchiveFormat {
		archiveFormat(t)
	}
	archives, _ := filepath.Glob("testdata/format-*.zip")
	if len(archives) == 0 {
		t.Fatal("no archive was found")
	}
	for _, name := range archives {
		t.Run(filepath.Base(name), func(t *testing.T) {
			directory := extractArchive(t, name)
			assertUndamaged(t, directory)
			data := newStoredData(t)
			data.check(harness.Serve(t, data.getOptions(directory)).Client)
			harness.AssertEqual(t, "the format", harness.ReadFile(t, filepath.Join(directory, "format")), "2\n")
		})
	}
}

func extractArchive(t *testing.T, name string) (directory string) {
	directory = filepath.Join(t.TempDir(), "data")
	extractArchiveTo(t, name, directory)
	return directory
}

func extractArchiveTo(t *testing.T, name, directory string) {
	archive := harness.Must(zip.OpenReader(name))(t)
	defer archive.Close()
	harness.RequireNoError(t, os.CopyFS(directory, archive))
}

func assertUndamaged(t *testing.T, directory string) {
	t.Helper()
	check := harness.Run(t, harness.Command{Args: []string{"check", "--data", directory}})
	if check.Wait() != 0 {
		t.Fatalf("barge check reports damage: %s", check.Stdout())
	}
}

// serveStore starts a NATS server on the store of a data directory. A client with no login enters Barge's account.
func serveStore(t *testing.T, directory string) *server.Server {
	return harness.StartNATS(t, func(options *server.Options) {
		harness.RequireNoError(t, options.ProcessConfigString(
			`accounts { BARGE { jetstream: enabled, users: [{user: test, password: test}] } }, no_auth_user: test`))
		options.StoreDir = directory
	})
}

func editStore(t *testing.T, directory string, edit func(jetstream.JetStream)) {
	natsServer := serveStore(t, directory)
	edit(harness.JetStream(t, natsServer.ClientURL()))
	natsServer.Shutdown()
	natsServer.WaitForShutdown()
}

// getPreviousWrapper returns the Command.Wrapper that runs -previous-binary instead, if that flag is set.
func getPreviousWrapper() []string {
	if *previousBinary == "" {
		return nil
	}
	return []string{"sh", "-c", `shift; exec "$0" "$@"`, *previousBinary}
}

func archiveFormat(t *testing.T) {
	directory := t.TempDir()
	newStoredData(t).writeEmbedded(directory)
	editStore(t, directory, func(js jetstream.JetStream) {
		for _, name := range []string{"BARGE_EVENTS", "KV_BARGE_RECENT"} {
			cfg := harness.Must(js.Stream(t.Context(), name))(t).CachedInfo().Config
			cfg.MaxAge = 0 // so that the archive does not expire
			harness.Must(js.UpdateStream(t.Context(), cfg))(t)
		}
	})
	// A kill leaves no current index.
	obsolete := harness.Must(filepath.Glob(filepath.Join(directory, "jetstream/BARGE/streams/*/msgs/index.db")))(t)
	for _, path := range append(obsolete, filepath.Join(directory, "barge-scratch")) {
		harness.RequireNoError(t, os.RemoveAll(path))
	}

	version := strings.TrimSpace(harness.ReadFile(t, filepath.Join(directory, "format")))
	out := harness.Must(os.OpenFile("testdata/format-"+version+".zip", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))(t)
	archive := zip.NewWriter(out)
	harness.RequireNoError(t, archive.AddFS(os.DirFS(directory)))
	harness.RequireNoError(t, archive.Close())
	harness.RequireNoError(t, out.Close())
}
