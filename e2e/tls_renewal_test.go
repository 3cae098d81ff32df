package e2e_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/e2e/harness"
)

func TestListenersLoadRenewedCertificates(t *testing.T) {
	t.Parallel()
	certFile, keyFile := harness.CreateSelfSignedCert(t)
	newCertFile, newKeyFile := harness.CreateSelfSignedCert(t)
	oldCertFile := harness.WriteFile(t, "old.pem", harness.ReadFile(t, certFile))
	oldKeyFile := harness.WriteFile(t, "old-key.pem", harness.ReadFile(t, keyFile))
	files := fmt.Sprintf("cert_file: %q, key_file: %q", certFile, keyFile)
	server := &harness.Server{Process: harness.Start(t, harness.ServeCommand(t, harness.Options{
		Config: fmt.Sprintf("tls: {%s}\nnats: {tls: {%[1]s, ca_file: %q}}", files, certFile),
		Args:   []string{"--nats-listen", "127.0.0.1:0"},
	}))}
	harness.WaitUntil(t, "the start", func() bool { return server.Origin() != "" })
	acceptsHTTP := func(certFile string) bool {
		authorities := x509.NewCertPool()
		authorities.AppendCertsFromPEM([]byte(harness.ReadFile(t, certFile)))
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: authorities}}
		conn, err := dialer.DialContext(t.Context(), "tcp", strings.TrimPrefix(server.Origin(), "https://"))
		return err == nil && conn.Close() == nil
	}
	acceptsNATS := func(serverCertFile, clientCertFile, clientKeyFile string) bool {
		conn, err := harness.DialNATS(server.NATSURL(), nats.UserInfo("default", harness.Key),
			nats.RootCAs(serverCertFile), nats.ClientCert(clientCertFile, clientKeyFile))
		if err == nil {
			conn.Close()
		}
		return err == nil
	}

	harness.RequireNoError(t, os.Rename(newKeyFile, keyFile))
	harness.WaitUntil(t, "the warning about a key that does not match", func() bool {
		harness.AssertEqual(t, "the old certificate during the renewal", acceptsHTTP(oldCertFile), true)
		return strings.Contains(server.Stderr(), "the previous certificates still apply")
	})
	harness.RequireNoError(t, os.Rename(newCertFile, certFile))
	harness.WaitUntil(t, "the new certificates", func() bool {
		return acceptsHTTP(certFile) && acceptsNATS(certFile, certFile, keyFile)
	})
	harness.AssertEqual(t, "a client of the old CA", acceptsNATS(certFile, oldCertFile, oldKeyFile), false)
}
