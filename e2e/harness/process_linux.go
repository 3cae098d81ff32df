package harness

import "syscall"

// newSysProcAttr kills the child when the test binary exits, so that a timeout leaves no server running.
func newSysProcAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
