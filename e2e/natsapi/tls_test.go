package natsapi_test

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

func TestEmbeddedServerWithTLS(t *testing.T) {
	skipWithoutSIGHUP(t)
	t.Parallel()
	oldCert, oldKey := harness.CreateSelfSignedCert(t)
	cert, key := harness.CreateSelfSignedCert(t)
	f := &fixture{
		configFile: harness.WriteFile(
			t,
			"barge.yaml",
			workspacesConfig+fmt.Sprintf("nats: {tls: {cert_file: %q, key_file: %q}}", oldCert, oldKey),
		),
	}
	f.Server = harness.Serve(t, harness.Options{Args: []string{"--config", f.configFile, "--nats-listen", "127.0.0.1:0"}})
	canConnect := func(options ...nats.Option) bool {
		conn, err := f.dial("ann", getKeySecret("ann"), options...)
		if err != nil {
			return false
		}
		defer conn.Close()
		harness.Must(client.New(conn).Events(t.Context(), ""))(t)
		return conn.TLSRequired()
	}
	harness.AssertEqual(t, "trusting the certificate", canConnect(nats.RootCAs(oldCert)), true)

	f.reloadBarge(
		t,
		workspacesConfig+adminsConfig+fmt.Sprintf("nats: {tls: {cert_file: %q, key_file: %q, ca_file: %[1]q}}", cert, key),
	)
	harness.AssertEqual(t, "after a renewal", canConnect(nats.RootCAs(cert), nats.ClientCert(cert, key)), true)
	harness.AssertEqual(t, "without the certificate that ca_file asks for", canConnect(nats.RootCAs(cert)), false)
}

func TestExternalServerWithTLS(t *testing.T) {
	t.Parallel()
	cert, key := harness.CreateSelfSignedCert(t)
	isExternal := harness.StartNATS(t, func(o *server.Options) {
		tlsOptions := &server.TLSConfigOpts{CertFile: cert, KeyFile: key, CaFile: cert, Verify: true}
		o.TLSConfig = harness.Must(server.GenTLSConfig(tlsOptions))(t)
	})
	barge := harness.Serve(t, harness.Options{
		Config: fmt.Sprintf("nats: {tls: {cert_file: %q, key_file: %q, ca_file: %[1]q}}", cert, key),
		Args:   []string{"--nats", isExternal.ClientURL()},
	})
	barge.AwaitStatus(barge.Create(formatOneRowBatch("echo", "a")).ID, "completed")
}
