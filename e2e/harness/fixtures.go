package harness

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"
)

// WriteFile writes content to a file in a new temporary directory, and returns its path.
func WriteFile(t T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	RequireNoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ReadFile returns the content of a file.
func ReadFile(t T, path string) string {
	t.Helper()
	return string(Must(os.ReadFile(path))(t))
}

// ReadTree returns the content of every file under dir, keyed by path.
func ReadTree(t T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	RequireNoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = ReadFile(t, path)
		}
		return err
	}))
	return files
}

// CreateSelfSignedCert writes a self-signed certificate for 127.0.0.1 and its key, and returns their paths.
func CreateSelfSignedCert(t T) (certFile, keyFile string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	RequireNoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	write := func(kind string, der []byte) string {
		return WriteFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", Must(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)),
		write("PRIVATE KEY", Must(x509.MarshalPKCS8PrivateKey(private))(t))
}

// ReserveAddress returns a loopback address on which connections are refused until the test listens on it. A port
// that was merely free could be assigned to another test.
func ReserveAddress(t T) string {
	t.Helper()
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	address := listener.Addr().String()
	// The kernel does not assign the port of an open connection as an ephemeral port.
	clientConn := Must(net.Dial("tcp", address))(t)
	serverConn := Must(listener.Accept())(t)
	t.Cleanup(func() {
		_ = clientConn.Close()
		_ = serverConn.Close()
	})
	RequireNoError(t, listener.Close())
	WaitUntil(t, "the port to close", func() bool { // a forked child briefly inherits the listener
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	})
	return address
}
