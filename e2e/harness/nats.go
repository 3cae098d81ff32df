package harness

import (
	"regexp"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// StartNATS starts a standalone NATS server with JetStream, which syncs every write. Pass its ClientURL to --nats.
// Each of configure modifies the options before the start.
func StartNATS(t T, configure ...func(*server.Options)) *server.Server {
	t.Helper()
	options := &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: t.TempDir(), SyncAlways: true,
		// A login can exceed the default two seconds on a loaded machine.
		AuthTimeout: WaitTimeout.Seconds(), TLSTimeout: WaitTimeout.Seconds(),
	}
	for _, apply := range configure {
		apply(options)
	}
	natsServer := Must(server.NewServer(options))(t)
	natsServer.Start()
	t.Cleanup(func() {
		natsServer.Shutdown()
		natsServer.WaitForShutdown()
	})
	if !natsServer.ReadyForConnections(WaitTimeout) {
		t.Fatalf("the NATS server did not start")
	}
	return natsServer
}

// NewServiceStarter returns a function that starts one more process, with a list of services, on the NATS server
// at url.
func NewServiceStarter(t T, url string, options Options) func(services string) *Server {
	return func(services string) *Server {
		t.Helper()
		processOptions := options
		processOptions.Args = slices.Concat(options.Args, []string{"--nats", url, "--services", services})
		return Serve(t, processOptions)
	}
}

var natsListeningPattern = regexp.MustCompile(`NATS clients connect to (\w+://[\d.:]+)`)

// NATSURL is the address of the embedded server, which needs --nats-listen.
func (s *Server) NATSURL() string { return natsListeningPattern.FindStringSubmatch(s.Stderr())[1] }

// On a loaded machine, the server's first ping or its authentication timeout can precede the end of a login.
var loginTimeoutPattern = regexp.MustCompile(`(?i)expected 'PONG'|authentication timeout`)

// DialNATS connects and returns an authorization failure as an error. The caller closes the connection.
func DialNATS(url string, options ...nats.Option) (conn *nats.Conn, err error) {
	options = append(options, nats.Timeout(WaitTimeout), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	pollUntil(func() bool {
		conn, err = nats.Connect(url, options...)
		return err == nil || !loginTimeoutPattern.MatchString(err.Error())
	})
	return conn, err
}

// ConnectNATS returns a connection that ends with the test.
func ConnectNATS(t T, url string, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn := Must(DialNATS(url, options...))(t)
	t.Cleanup(conn.Close)
	return conn
}

// JetStream is ConnectNATS for access to streams.
func JetStream(t T, url string, options ...nats.Option) jetstream.JetStream {
	t.Helper()
	return Must(jetstream.New(ConnectNATS(t, url, options...), jetstream.WithDefaultTimeout(WaitTimeout)))(t)
}
