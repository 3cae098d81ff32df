package harness

import (
	"bytes"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// userNamespaceVariable is set in a test binary that RerunInUserNamespace started.
const userNamespaceVariable = "BARGE_E2E_IN_USER_NAMESPACE"

// IsInUserNamespace reports whether RerunInUserNamespace started this process.
func IsInUserNamespace() bool { return os.Getenv(userNamespaceVariable) != "" }

// RerunInUserNamespace runs the top-level test t as root of a new user and mount namespace, which needs no
// privilege, and gives t its outcome. cloneFlags adds other namespaces.
func RerunInUserNamespace(t *testing.T, cloneFlags uintptr) {
	t.Helper()
	executable := Must(os.Executable())(t)
	child := exec.CommandContext(t.Context(), executable, "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), userNamespaceVariable+"=1", "BARGE_BIN="+Binary(t))
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | cloneFlags,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	output, err := child.CombinedOutput()
	switch {
	case child.Process == nil:
		SkipOutsideCI(t, "cannot create a user namespace: "+err.Error())
	case err == nil && bytes.Contains(output, []byte("--- SKIP")):
		SkipOutsideCI(t, string(output))
	case err != nil || !bytes.Contains(output, []byte("--- PASS")):
		t.Fatalf("the test did not pass in a user namespace (error: %v):\n%s", err, output)
	}
}
