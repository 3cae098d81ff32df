package cluster

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/barge/barge/e2e/harness"
)

// From linux/ext4.h: EXT4_IOC_SHUTDOWN and EXT4_GOING_FLAGS_NOLOGFLUSH.
const (
	ext4Shutdown   = 0x8004587d
	ext4NoLogFlush = 2
)

// diskImage is an ext4 file system in a file.
type diskImage struct {
	t                *testing.T
	path, mountPoint string
}

func newDiskImage(t *testing.T) *diskImage {
	disk := &diskImage{t: t, path: filepath.Join(t.TempDir(), "disk.img"), mountPoint: t.TempDir()}
	disk.runCommand("mkfs.ext4", "-q", disk.path, "4G")
	disk.mount()
	t.Cleanup(func() { disk.runCommand("umount", disk.mountPoint) })
	return disk
}

func (d *diskImage) runCommand(name string, args ...string) {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v: %s", name, err, output)
	}
}

func (d *diskImage) mount() { d.runCommand("mount", "-o", "loop", d.path, d.mountPoint) }

// cutPower stops the file system without flushing its data or its journal, calls stopUsers, and mounts it again.
func (d *diskImage) cutPower(stopUsers func()) {
	root := harness.Must(os.Open(d.mountPoint))(d.t)
	var mounted, parent unix.Stat_t
	harness.RequireNoError(d.t, unix.Fstat(int(root.Fd()), &mounted))
	harness.RequireNoError(d.t, unix.Stat(filepath.Dir(d.mountPoint), &parent))
	if mounted.Dev == parent.Dev {
		d.t.Fatalf("the image is not mounted on %s", d.mountPoint)
	}
	unsyncedPath := filepath.Join(d.mountPoint, "unsynced")
	harness.RequireNoError(d.t, os.WriteFile(unsyncedPath, []byte("text"), 0o600))
	harness.RequireNoError(d.t, unix.IoctlSetPointerInt(int(root.Fd()), ext4Shutdown, ext4NoLogFlush))
	harness.RequireNoError(d.t, root.Close())
	stopUsers()
	d.runCommand("umount", d.mountPoint)
	d.mount()
	if content, _ := os.ReadFile(unsyncedPath); len(content) > 0 {
		d.t.Fatal("an unsynced write has survived the power cut")
	}
	harness.RequireNoError(d.t, os.RemoveAll(unsyncedPath))
}

func TestPowerCuts(t *testing.T) {
	if *powerCutCount == 0 {
		t.Skip("it needs -power-cuts, and root")
	}
	disk := newDiskImage(t)
	w := newWorkload(t)
	const format = "upstreams: {fake: {base_url: %q, max_concurrency: %d}}\nwebhooks: {allow_networks: [127.0.0.1/32]}\n"
	p := &serviceProcess{t: t, name: "barge"}
	p.options.Config = fmt.Sprintf(format, w.upstream.URL, concurrency)
	p.options.DataDir = filepath.Join(disk.mountPoint, "data")
	p.start()
	p.awaitReady()
	w.gateways = serviceProcesses{p}

	random := rand.New(rand.NewPCG(*seed, 0))
	var track []fault
	for range *powerCutCount {
		// Some delays exceed ext4's commit interval, and let a part of the unsynced writes reach the disk.
		delay := time.Duration(random.Float64() * random.Float64() * float64(8*time.Second))
		track = append(track, fault{name: "cut the power", isLossy: true, inject: func(time.Duration) {
			time.Sleep(delay)
			p.signal(syscall.SIGSTOP) // so that it cannot react to the failure of its writes
			disk.cutPower(func() { p.stop(syscall.SIGKILL) })
			p.start()
			p.awaitReady()
		}})
	}
	runFaults(t, w, w.gateways, [][]fault{track})
	p.stop(syscall.SIGTERM)
	check := harness.Start(t, harness.Command{Args: []string{"check", "--data", p.options.DataDir}})
	if check.Wait() != 0 {
		t.Errorf("barge check failed: %s%s", check.Stdout(), check.Stderr())
	}
}
