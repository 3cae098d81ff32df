package process

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/barge/barge/internal/datadir"
	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/syncutil"
)

const (
	storeCheckInterval = time.Second
	// minFreeBytesForRestart applies however small limits.min_free_disk is.
	minFreeBytesForRestart = 4 << 20
)

var errStoreFailed = errors.New("the embedded NATS server failed a write, most likely because the disk was full; " +
	"start Barge again: every response that it received is stored")

// currentServer lets one NATS connection reconnect to a restarted embedded server.
type currentServer struct {
	atomic.Pointer[natsserver.Server]
}

var _ natsserver.Provider = (*currentServer)(nil)

// NATSServer implements natsserver.Provider.
func (c *currentServer) NATSServer() *server.Server { return c.Load().NATSServer() }

// InProcessConn implements natsserver.Provider.
func (c *currentServer) InProcessConn() (net.Conn, error) { return c.Load().InProcessConn() }

// superviseStore handles a write that the disk guard could not prevent, as when
// another program fills the disk. A stream then rejects all writes until its
// server restarts, while the executor holds paid responses. So this waits for
// free space, restarts the server for those responses, and stops the process,
// whose other state did not survive the restart. ctx must outlast the services.
func (p *Process) superviseStore(ctx context.Context, current *currentServer, stopTracker func()) {
	defer func() {
		if restarted := current.Load(); restarted != p.embeddedStore.Server {
			restarted.Stop() // the next start treats this as a crash
		}
	}()
	hasLogged := false
	for syncutil.Sleep(ctx, storeCheckInterval) == nil {
		if current.Load().IsHealthy() {
			continue
		}
		if !hasLogged {
			p.log.Error("the embedded NATS server failed a write; free disk space, and do not kill Barge, " +
				"which holds responses that are not stored yet")
			hasLogged = true
		}
		if p.env.Disk.Check(disk.Calls) != nil || p.env.Disk.Free() < minFreeBytesForRestart {
			continue
		}
		p.stop(errStoreFailed)
		stopTracker()
		current.Load().Stop()
		options := natsserver.Options{Dir: p.directory.Path(), Log: p.log, Password: current.Load().Password()}
		reopened, err := datadir.OpenStore(ctx, options, integrity.Quick)
		if err != nil {
			p.log.Error("cannot restart the embedded NATS server", "error", err)
			continue
		}
		current.Store(reopened.Server)
	}
}
