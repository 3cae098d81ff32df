//go:build !linux

package harness

import "syscall"

// newSysProcAttr returns nil: only Linux can kill a process when its parent exits.
func newSysProcAttr() *syscall.SysProcAttr { return nil }
