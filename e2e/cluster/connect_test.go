//go:build unix

package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/barge/barge/e2e/harness"
)

const password = "service-password-0123"

func newExternalOptions(url, config string) harness.Options {
	return harness.Options{Config: config, Args: []string{"--nats", url}, Env: []string{"BARGE_NATS_PASSWORD=" + password}}
}

func TestUnsupportedServerIsRejectedWithReason(t *testing.T) {
	t.Parallel()
	for reason, configure := range map[string]func(*server.Options){
		"JetStream is off": func(o *server.Options) { o.JetStream = false },
		"max_payload":      func(o *server.Options) { o.MaxPayload = 64 << 10 },
		"no memory store": func(o *server.Options) {
			harness.RequireNoError(t, o.ProcessConfigString("jetstream {max_memory_store: 0}"))
		},
	} {
		requireFailure(
			t,
			reason,
			harness.ServeCommand(t, newExternalOptions(harness.StartNATS(t, configure).ClientURL(), "")),
		)
	}
	requireFailure(
		t,
		"no cluster",
		harness.ServeCommand(t, newExternalOptions(harness.StartNATS(t).ClientURL(), "nats: {replicas: 3}")),
	)

	old := harness.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer old.Close()
	go func() {
		for conn, err := old.Accept(); err == nil; conn, err = old.Accept() {
			fmt.Fprint(conn, `INFO {"version":"2.9.25","max_payload":1048576,"headers":true,"jetstream":true}`+"\r\n")
			_, _ = conn.Read(make([]byte, 4096))
			fmt.Fprint(conn, "PONG\r\n")
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	requireFailure(
		t,
		"its version is 2.9.25",
		harness.ServeCommand(t, newExternalOptions("nats://"+old.Addr().String(), "")),
	)
}

func TestSingleReplicaRejectsLazySync(t *testing.T) {
	t.Parallel()
	env := []string{"BARGE_API_KEY=" + harness.Key, "BARGE_NATS_PASSWORD=" + password}
	accounts := harness.Run(t, harness.Command{Args: []string{"nats-config"}, Env: env}).Stdout()
	start := func(config string, always bool) string {
		return harness.StartNATS(t, func(o *server.Options) {
			harness.RequireNoError(t, o.ProcessConfigString("authorization {timeout: 59}\n"+config))
			o.SyncAlways = always
		}).ClientURL()
	}
	logsWarning := func(options harness.Options) bool {
		return strings.Contains(harness.Serve(t, options).Stderr(), "cannot see whether")
	}
	lazy := start(accounts, false)
	requireFailure(t, "syncs only every 2m", harness.ServeCommand(t, newExternalOptions(lazy, "")))
	harness.AssertEqual(
		t,
		"a warning when it is allowed",
		logsWarning(newExternalOptions(lazy, "nats: {allow_lazy_sync: true}")),
		false,
	)
	harness.AssertEqual(
		t,
		"a warning when it is seen to sync",
		logsWarning(newExternalOptions(start(accounts, true), "")),
		false,
	)
	harness.AssertEqual(t, "a warning when it cannot be seen", logsWarning(newExternalOptions(start("", false), "")), true)
}

func TestNewerFormatIsRejectedUnmodified(t *testing.T) {
	t.Parallel()
	external := harness.StartNATS(t)
	records := jetstream.StreamConfig{Name: "KV_BARGE_RECORDS", Metadata: map[string]string{"barge.format": "99"}}
	harness.Must(harness.JetStream(t, external.ClientURL()).CreateStream(t.Context(), records))(t)
	requireFailure(t, "format 99", harness.ServeCommand(t, newExternalOptions(external.ClientURL(), "")))
	harness.AssertEqual(t, "streams", harness.Must(external.Jsz(nil))(t).Streams, 1)
}

func TestProbesRespondWithoutNATSAndNoPasswordIsLogged(t *testing.T) {
	t.Parallel()
	address := harness.ReserveAddress(t)
	process := harness.Start(t, harness.ServeCommand(t, newExternalOptions("nats://ann:hunter2@"+address, "")))
	probes := regexp.MustCompile(`"probes":"([^"]+)"`)
	harness.WaitUntil(t, "the log to name the probe address", func() bool { return probes.MatchString(process.Stderr()) })
	client := harness.NewClient(t, probes.FindStringSubmatch(process.Stderr())[1], harness.Key)
	for path, status := range map[string]int{"/healthz": 200, "/metrics": 200, "/readyz": 503, "/v1/batches": 503} {
		harness.AssertEqual(t, path, client.Do(http.MethodGet, path, nil).Status, status)
	}
	harness.AssertEqual(t, "/readyz", client.Do(http.MethodGet, "/readyz", nil).Body, "not ready: starting\n")

	harness.StartNATS(t, func(o *server.Options) {
		o.Port = int(netip.MustParseAddrPort(address).Port())
		o.Username = "ann"
		o.Password = "hunter2"
	})
	harness.AssertEqual(t, "the gateway's address", process.AwaitProbe("/readyz").URL, client.URL)
	process.AwaitProbe("/openapi.json").RunBatch("echo", "a")
	harness.AssertEqual(t, "exit status", process.Stop(), 0)
	stderr := requireFailure(
		t,
		"not of the form",
		harness.ServeCommand(t, newExternalOptions("nats://ann:hunter2%zz@"+address, "")),
	)
	harness.AssertEqual(t, "the password in a log", strings.Contains(process.Stderr()+stderr, "hunter2"), false)
}

func TestCredentialsFileLogsIn(t *testing.T) {
	t.Parallel()
	operator := harness.Must(nkeys.CreateOperator())(t)
	system := harness.Must(nkeys.CreateAccount())(t)
	account := harness.Must(nkeys.CreateAccount())(t)
	user := harness.Must(nkeys.CreateUser())(t)
	name := func(pair nkeys.KeyPair) string { return harness.Must(pair.PublicKey())(t) }
	claims := jwt.NewAccountClaims(name(account))
	claims.Limits.MemoryStorage = jwt.NoLimit
	claims.Limits.DiskStorage = jwt.NoLimit
	external := harness.StartNATS(t, func(o *server.Options) {
		accounts := &server.MemAccResolver{}
		harness.RequireNoError(t, accounts.Store(name(account), harness.Must(claims.Encode(operator))(t)))
		harness.RequireNoError(
			t,
			accounts.Store(name(system), harness.Must(jwt.NewAccountClaims(name(system)).Encode(operator))(t)),
		)
		o.TrustedKeys = []string{name(operator)}
		o.AccountResolver = accounts
		o.SystemAccount = name(system)
	})
	userJWT := harness.Must(jwt.NewUserClaims(name(user)).Encode(account))(t)
	credentials := harness.Must(jwt.FormatUserConfig(userJWT, harness.Must(user.Seed())(t)))(t)
	config := fmt.Sprintf("nats: {credentials_file: %q}", harness.WriteFile(t, "barge.creds", string(credentials)))
	harness.Serve(t, newExternalOptions(external.ClientURL(), config)).RunBatch("echo", "a")
}

func TestGatewayServesTLS(t *testing.T) {
	t.Parallel()
	cert, key := harness.CreateSelfSignedCert(t)
	config := fmt.Sprintf("tls: {cert_file: %q, key_file: %q}", cert, key)
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM([]byte(harness.ReadFile(t, cert)))
	client := http.Client{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true},
	}

	for _, options := range []harness.Options{
		{Config: config},
		newExternalOptions(harness.StartNATS(t).ClientURL(), config),
	} {
		process := harness.Start(t, harness.ServeCommand(t, options))
		harness.WaitUntil(t, "the address", func() bool { return process.Origin() != "" })
		canConnect := func(scheme string) bool {
			url := scheme + strings.TrimPrefix(process.Origin(), "https://") + "/v1/batches"
			request := harness.Must(http.NewRequest(http.MethodGet, url, nil))(t)
			request.Header.Set("Authorization", "Bearer "+harness.Key)
			response, err := client.Do(request)
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		}
		harness.AssertEqual(t, "with TLS", canConnect("https://"), true)
		harness.AssertEqual(t, "without", canConnect("http://"), false)
	}
}
