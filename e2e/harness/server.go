package harness

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// Key is the BARGE_API_KEY of every server that Serve starts. Options.Env can override it.
const Key = "e2e-key-0123456789abcdef"

// Options configures `barge serve`.
type Options struct {
	// Upstream is passed as --upstream, and Config is the YAML behind --config.
	Upstream, Config string
	// DataDir is the data directory. The default is a new temporary directory.
	DataDir string
	// Args and Env are added to the command's, such as "--nats", url.
	Args, Env []string
	// Wrapper is passed as Command.Wrapper.
	Wrapper []string
	// SkipReadyWait makes Serve wait only for /healthz, for a server that is not expected to become ready.
	SkipReadyWait bool
}

// Server is a `barge serve` process with a client for it.
type Server struct {
	// Options may be changed before a Restart.
	Options Options
	// Restart replaces both, and the client's URL changes.
	*Process
	*Client

	t T
}

// Serve starts a server on a free loopback port and waits until it is ready.
func Serve(t T, options Options) *Server {
	t.Helper()
	if options.DataDir == "" {
		options.DataDir = filepath.Join(t.TempDir(), "data")
	}
	s := &Server{Options: options, t: t}
	s.start()
	return s
}

// Restart starts the server again on the same data, after kill -9 if it still runs.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.start()
}

// Reload replaces the configuration file, sends SIGHUP, and waits until the server logs that it accepted or
// rejected the file.
func (s *Server) Reload(config string) {
	s.t.Helper()
	s.Options.Config = config
	RequireNoError(s.t, os.WriteFile(s.cmd.Args[slices.Index(s.cmd.Args, "--config")+1], []byte(config), 0o600))
	logOffset := len(s.Stderr())
	s.Signal(syscall.SIGHUP)
	WaitUntil(s.t, "the reload", func() bool {
		log := s.Stderr()[logOffset:]
		return strings.Contains(log, "configuration reloaded") || strings.Contains(log, "reload rejected")
	})
}

// ServeCommand is the command that Serve runs, for tests in which it must fail.
func ServeCommand(t T, options Options) Command {
	t.Helper()
	args := []string{"serve", "--listen", "127.0.0.1:0"}
	if options.DataDir != "" {
		args = append(args, "--data", options.DataDir)
	}
	if options.Upstream != "" {
		args = append(args, "--upstream", options.Upstream)
	}
	if options.Config != "" {
		args = append(args, "--config", WriteFile(t, "barge.yaml", options.Config))
	}
	return Command{
		Args:    append(args, options.Args...),
		Env:     append([]string{"BARGE_API_KEY=" + Key}, options.Env...),
		Wrapper: options.Wrapper,
	}
}

var listeningPattern = regexp.MustCompile(`listening on (https?://[\d.]+:\d+)\D`)

// Origin is the URL that a `barge serve` process has logged, or "" until it has.
func (p *Process) Origin() string {
	if match := listeningPattern.FindStringSubmatch(p.Stderr()); match != nil {
		return match[1]
	}
	return ""
}

// AwaitProbe waits until a `barge serve` process responds to an unauthenticated GET of path with 200, and returns
// a client for it.
func (p *Process) AwaitProbe(path string) (client *Client) {
	p.t.Helper()
	WaitUntil(p.t, "the server's "+path, func() bool {
		if p.Exited() {
			p.t.Fatalf("barge serve exited with status %d", p.Wait())
		}
		client = NewClient(p.t, p.Origin(), Key)
		if client.URL == "" {
			return false
		}
		response, err := client.With("Authorization", "").Try(http.MethodGet, path, nil)
		return err == nil && response.Status == http.StatusOK
	})
	return client
}

func (s *Server) start() {
	s.t.Helper()
	s.Process = Start(s.t, ServeCommand(s.t, s.Options))
	probe := "/readyz"
	if s.Options.SkipReadyWait {
		probe = "/healthz"
	}
	s.Client = s.AwaitProbe(probe)
}
