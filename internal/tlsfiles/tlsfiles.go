// Package tlsfiles gives a listener the certificates that its PEM files currently hold.
package tlsfiles

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/barge/barge/shared/config"
)

// refreshInterval is the maximum age of the certificates in a handshake. Files are read rather than watched, since
// Kubernetes and certbot replace them through symbolic links.
const refreshInterval = time.Second

// Source is the TLS configuration of one listener. It is safe for concurrent use.
type Source struct {
	setting string // its name in Barge's configuration
	log     *slog.Logger

	mutex     sync.Mutex
	files     config.TLS
	current   *tls.Config // nil without TLS
	loadedAt  time.Time
	hasFailed bool
}

// Load reads files, which may be empty. With a CA, clients must present a certificate that it signed.
func Load(setting string, files config.TLS, log *slog.Logger) (_ *Source, err error) {
	s := &Source{setting: setting, log: log, files: files, loadedAt: time.Now()}
	s.current, err = s.readFiles(files)
	return s, err
}

// NewListenerConfig returns nil if the listener has no TLS.
func (s *Source) NewListenerConfig() *tls.Config {
	if !s.isEnabled() {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.getConfig(), nil }}
}

// PrepareReload reads files, and returns the function that applies them.
func (s *Source) PrepareReload(files config.TLS) (commit func(), err error) {
	loaded, err := s.readFiles(files)
	if err != nil {
		return nil, err
	}
	if (loaded != nil) != s.isEnabled() {
		return nil, fmt.Errorf("turning %s on or off takes a restart", s.setting)
	}
	return func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.files = files
		s.current = loaded
	}, nil
}

func (s *Source) isEnabled() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.current != nil
}

// getConfig keeps the previous certificates while the files are invalid, as they are in the middle of a renewal.
func (s *Source) getConfig() *tls.Config {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Since(s.loadedAt) < refreshInterval {
		return s.current
	}
	s.loadedAt = time.Now()
	loaded, err := s.readFiles(s.files)
	if err == nil {
		s.current = loaded
	} else if !s.hasFailed {
		s.log.Warn("cannot read the TLS files; the previous certificates still apply", "error", err)
	}
	s.hasFailed = err != nil
	return s.current
}

func (s *Source) readFiles(files config.TLS) (loaded *tls.Config, err error) {
	switch {
	case files.CertFile != "":
		loaded, err = readServerConfig(files)
	case files.CAFile != "":
		err = errors.New("a listener needs cert_file and key_file beside ca_file")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.setting, err)
	}
	return loaded, nil
}

func readServerConfig(files config.TLS) (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	if err != nil {
		return nil, err
	}
	loaded := &tls.Config{Certificates: []tls.Certificate{certificate}}
	if files.CAFile == "" {
		return loaded, nil
	}
	authorities, err := os.ReadFile(files.CAFile)
	if err != nil {
		return nil, err
	}
	loaded.ClientAuth = tls.RequireAndVerifyClientCert
	loaded.ClientCAs = x509.NewCertPool()
	if !loaded.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", files.CAFile)
	}
	return loaded, nil
}
