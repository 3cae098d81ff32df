package harness

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command is one run of the barge binary.
type Command struct {
	Args []string
	// Env holds NAME=value pairs. Only a few system variables are inherited, so a provider's key or address in the
	// test's environment is never used.
	Env []string
	// Dir is the working directory and HOME. The default is a new temporary directory.
	Dir   string
	Stdin io.Reader
	// Wrapper is a command that replaces itself with the binary, such as strace -D.
	Wrapper []string
}

// Process is a started Command. It is killed when the test ends, and its
// output is shown if the test failed.
type Process struct {
	t              T
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	exited         chan struct{}
}

// Run runs a command to its end.
func Run(t T, command Command) *Process {
	t.Helper()
	p := Start(t, command)
	p.Wait()
	return p
}

// Start starts a command.
func Start(t T, command Command) *Process {
	t.Helper()
	if command.Dir == "" {
		command.Dir = t.TempDir()
	}
	line := slices.Concat(command.Wrapper, []string{Binary(t)}, command.Args)
	p := &Process{t: t, cmd: exec.Command(line[0], line[1:]...), exited: make(chan struct{})}
	p.cmd.Dir = command.Dir
	p.cmd.Env = append(buildEnvironment(command.Dir), command.Env...)
	p.cmd.Stdin = command.Stdin
	p.cmd.Stdout = &p.stdout
	p.cmd.Stderr = &p.stderr
	p.cmd.SysProcAttr = newSysProcAttr()
	RequireNoError(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the status is read from ProcessState
	}()
	t.Cleanup(p.killAndReport)
	return p
}

func buildEnvironment(home string) []string {
	// By default the race detector delays every exit by a second.
	env := []string{"HOME=" + home, "USERPROFILE=" + home, "LOCALAPPDATA=" + home, "GORACE=atexit_sleep_ms=0"}
	for _, name := range []string{"PATH", "TMPDIR", "TEMP", "SYSTEMROOT", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (p *Process) killAndReport() {
	p.Kill()
	stderr := p.Stderr()
	for _, marker := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
		if index := strings.Index("\n"+stderr, marker); index >= 0 {
			p.t.Errorf("barge printed:\n%.8000s", stderr[index:])
			return
		}
	}
	if p.t.Failed() {
		p.t.Logf("barge %s:\n%s", strings.Join(p.cmd.Args[1:], " "), stderr[max(0, len(stderr)-4000):])
	}
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout is what the process has written to standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has written to standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit status, which is -1 after death by a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(WaitTimeout):
		p.t.Fatalf("barge %s did not exit within %v", p.cmd.Args[1:], WaitTimeout)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill sends SIGKILL and waits for the exit. It is idempotent.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have exited already
	<-p.exited
}

// Signal sends a signal and does not wait.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	RequireNoError(p.t, p.cmd.Process.Signal(signal))
}

// Stop sends SIGTERM and returns the exit status.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// syncBuffer collects output that a test may read while the process writes it.
type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *syncBuffer) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *syncBuffer) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
