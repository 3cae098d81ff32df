package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/internal/datadir"
	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/shared/backup"
)

// Backup implements barge.Backup.
func Backup(ctx context.Context, opts Options, path string) (contents *backup.Contents, err error) {
	opts = opts.withDefaults()
	if opts.NATS == "" {
		if err := datadir.CheckExists(opts.DataDir); err != nil {
			return nil, err
		}
	}
	if err := checkAbsent(path); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return nil, err
	}
	write := func(conn *nats.Conn) (err error) {
		var key string
		if opts.NATS == "" {
			if key, err = datadir.ReadKey(opts.DataDir); err != nil {
				return err
			}
		}
		contents, err = backup.Write(ctx, conn, file, key)
		return err
	}
	err = withConnection(ctx, opts, func(conn *nats.Conn, _ *datadir.Directory) error { return write(conn) })
	if errors.Is(err, datadir.ErrInUse) {
		err = withRunningServer(ctx, opts.DataDir, write)
	}
	err = errors.Join(err, file.Sync(), file.Close(), checkAbsent(path))
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()))
	}
	return contents, nil
}

func checkAbsent(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("create %s: %w", path, fs.ErrExist)
	}
	return nil
}

// Restore implements barge.Restore.
func Restore(ctx context.Context, opts Options, path string) (*backup.Contents, error) {
	opts = opts.withDefaults()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := backup.Open(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	err = withConnection(ctx, opts, func(conn *nats.Conn, directory *datadir.Directory) error {
		if directory != nil {
			if err := archive.Restore(ctx, conn, 1); err != nil {
				return err
			}
			return directory.RestoreKey(archive.Key)
		}
		if err := checkServer(ctx, conn, opts.Config.NATS, opts.Log); err != nil {
			return err
		}
		err := archive.Restore(ctx, conn, opts.Config.NATS.Replicas)
		return cmp.Or(asPermanentError(err), err)
	})
	if err == nil && opts.NATS == "" { // the backup may be of a server that had lost records
		err = errors.Join(integrity.RemoveManifest(opts.DataDir), datadir.SyncStore(opts.DataDir))
	}
	return &archive.Contents, err
}

// withRunningServer calls use with a connection to the embedded server of the process that has locked dataDirectory.
func withRunningServer(ctx context.Context, dataDirectory string, use func(*nats.Conn) error) error {
	conn, err := datadir.ConnectToOwner(ctx, dataDirectory)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// withConnection calls use with a connection to the stored data, without starting a service. use receives a nil
// directory if opts.NATS is set.
func withConnection(ctx context.Context, opts Options, use func(*nats.Conn, *datadir.Directory) error) error {
	if opts.NATS != "" {
		// A transfer that continued on a new connection would have a gap.
		conn, err := dialExternal(opts.NATS, opts.Config.NATS, nats.NoReconnect())
		if err != nil {
			return fmt.Errorf("connect to NATS: %w", err)
		}
		defer conn.Close()
		return use(conn, nil)
	}
	directory, err := datadir.Open(opts.DataDir)
	if err != nil {
		return err
	}
	defer directory.Close()
	options := natsserver.Options{Dir: directory.Path(), Log: opts.Log}
	embedded, err := datadir.OpenStore(ctx, options, integrity.Full)
	if err != nil {
		return err
	}
	defer embedded.Close()
	conn, err := embedded.Server.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn, directory)
}
