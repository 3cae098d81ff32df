package datadir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/syncutil"
)

// A backup reaches a running embedded server through a Unix socket in the data directory, so that only those who can
// write there have access. The backup listens and the server dials: a socket of the server would remain after a crash,
// and many programs cannot copy a directory that has one. The server sends a line with the password of Barge's user,
// and then relays the NATS protocol.
const (
	backupSocketName   = "backup.sock"
	socketPollInterval = 250 * time.Millisecond
	ownerTimeout       = 30 * time.Second
	// maxSocketPathLength is within the limit of every operating system.
	maxSocketPathLength = 100
)

// ServeBackups connects each call of ConnectToOwner to server, until ctx ends.
func (d *Directory) ServeBackups(
	ctx context.Context, server nats.InProcessConnProvider, password string, log *slog.Logger,
) {
	var relays sync.WaitGroup
	defer relays.Wait()
	for syncutil.Sleep(ctx, socketPollInterval) == nil {
		if info, err := os.Lstat(filepath.Join(d.path, backupSocketName)); err != nil || info.Mode()&fs.ModeSocket == 0 {
			continue
		}
		socket, err := withSocketPath(d.path, func(path string) (net.Conn, error) { return net.Dial("unix", path) })
		if err != nil {
			log.Debug("cannot connect to a backup, which may have been killed", "error", err)
			continue
		}
		relays.Go(func() {
			if err := relayToServer(ctx, socket, server, password); err != nil {
				log.Warn("cannot serve a backup", "error", err)
			}
		})
	}
}

// relayToServer copies between socket and a new connection to server, until either closes or ctx ends.
func relayToServer(ctx context.Context, socket net.Conn, server nats.InProcessConnProvider, password string) error {
	defer socket.Close()
	if _, err := fmt.Fprintln(socket, password); err != nil {
		return err
	}
	conn, err := server.InProcessConn()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	forward := func(destination io.Writer, source io.Reader) {
		_, _ = io.Copy(destination, source) // the backup reports a broken connection
		cancel()
	}
	go forward(socket, conn)
	go forward(conn, socket)
	<-ctx.Done()
	return nil
}

// ConnectToOwner connects to the embedded NATS server of the process that has locked the data directory at path.
func ConnectToOwner(ctx context.Context, path string) (*nats.Conn, error) {
	socket, err := acceptOwner(ctx, path)
	if err != nil {
		return nil, err
	}
	var password string
	if _, err := fmt.Fscanln(socket, &password); err != nil { // it reads no byte beyond the line
		return nil, errors.Join(err, socket.Close())
	}
	return nats.Connect("", nats.InProcessServer(connectedSocket{Conn: socket}), nats.NoReconnect(),
		nats.Timeout(ownerTimeout), nats.UserInfo(accounts.ServiceUser, password))
}

// connectedSocket implements nats.InProcessConnProvider for one connection.
type connectedSocket struct{ net.Conn }

func (s connectedSocket) InProcessConn() (net.Conn, error) { return s.Conn, nil }

func acceptOwner(ctx context.Context, path string) (net.Conn, error) {
	// Concurrent backups use the socket in turn. They lock a file that exists, so that none has to be created.
	lock := flock.New(newDirectory(path).formatFile(), flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, socketPollInterval); err != nil {
		return nil, fmt.Errorf("wait for another backup of %s: %w", path, err)
	}
	defer lock.Close()
	socketPath := filepath.Join(path, backupSocketName)
	_ = os.Remove(socketPath) // a killed backup leaves it
	listener, err := withSocketPath(path, func(path string) (net.Listener, error) { return net.Listen("unix", path) })
	if err != nil {
		return nil, fmt.Errorf("create %s, through which a running server is backed up: %w", socketPath, err)
	}
	defer os.Remove(socketPath) // Close misses it if it was created through a link
	defer listener.Close()
	if err := grantToDirectoryOwner(socketPath); err != nil {
		return nil, err
	}
	timeoutContext, cancel := context.WithTimeout(ctx, ownerTimeout)
	defer cancel()
	defer context.AfterFunc(timeoutContext, func() { _ = listener.Close() })()
	socket, err := listener.Accept()
	switch {
	case err == nil:
		return socket, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("%w: %s, and it did not respond within %s. It may be starting, of an earlier release, "+
		"or on an external NATS server, which --nats backs up", ErrInUse, path, ownerTimeout)
}

// withSocketPath calls use with a path of the socket in directory. If that is too long for a socket's address, the
// path leads through a temporary symbolic link.
func withSocketPath[T any](directory string, use func(path string) (T, error)) (zero T, _ error) {
	if path := filepath.Join(directory, backupSocketName); len(path) <= maxSocketPathLength {
		return use(path)
	}
	target, err := filepath.Abs(directory)
	if err != nil {
		return zero, err
	}
	linkDirectory, err := os.MkdirTemp("", "barge")
	if err != nil {
		return zero, err
	}
	defer os.RemoveAll(linkDirectory)
	link := filepath.Join(linkDirectory, "data")
	if err := os.Symlink(target, link); err != nil {
		return zero, err
	}
	return use(filepath.Join(link, backupSocketName))
}
