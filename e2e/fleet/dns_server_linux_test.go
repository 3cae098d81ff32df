package fleet

import (
	"net"
	"net/netip"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/barge/barge/e2e/harness"
)

// dnsServer is the only resolver of a private network and mount namespace.
type dnsServer struct {
	mu      sync.Mutex
	records map[string]dnsRecords // by name with its final dot
}

type dnsRecords struct {
	addresses []netip.Addr
	isFailing bool
}

// startDNSServer enables the loopback interface of the test's namespace, and makes the server its resolver.
func startDNSServer(t *testing.T) *dnsServer {
	socket := harness.Must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0))(t)
	defer unix.Close(socket)
	loopback := harness.Must(unix.NewIfreq("lo"))(t)
	loopback.SetUint16(unix.IFF_UP)
	harness.RequireNoError(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
	resolverConfig := harness.WriteFile(t, "resolv.conf", "nameserver 127.0.0.1\nsearch cluster.test\n")
	harness.RequireNoError(t, unix.Mount(resolverConfig, "/etc/resolv.conf", "", unix.MS_BIND, ""))

	conn := harness.Must(net.ListenPacket("udp", "127.0.0.1:53"))(t)
	t.Cleanup(func() { _ = conn.Close() })
	server := &dnsServer{records: map[string]dnsRecords{}}
	go server.serveQueries(conn)
	return server
}

// setAddresses replaces the records of name. With no address, the name does not exist.
func (s *dnsServer) setAddresses(name string, addresses ...string) {
	var records dnsRecords
	for _, address := range addresses {
		records.addresses = append(records.addresses, netip.MustParseAddr(address))
	}
	s.setRecords(name, records)
}

func (s *dnsServer) setRecords(name string, records dnsRecords) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[name+"."] = records
}

func (s *dnsServer) serveQueries(conn net.PacketConn) {
	packet := make([]byte, 1500)
	for {
		size, client, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:size]) != nil || len(query.Questions) != 1 {
			continue
		}
		if response, err := s.buildResponse(query.ID, query.Questions[0]).Pack(); err == nil {
			_, _ = conn.WriteTo(response, client)
		}
	}
}

func (s *dnsServer) buildResponse(id uint16, question dnsmessage.Question) *dnsmessage.Message {
	s.mu.Lock()
	records := s.records[question.Name.String()]
	s.mu.Unlock()
	response := &dnsmessage.Message{
		ID:            id,
		Response:      true,
		Authoritative: true,
		Questions:     []dnsmessage.Question{question},
	}
	if records.isFailing {
		response.RCode = dnsmessage.RCodeServerFailure
	} else if len(records.addresses) == 0 {
		response.RCode = dnsmessage.RCodeNameError
	}
	for _, address := range records.addresses {
		answer := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}}
		switch {
		case address.Is4() && question.Type == dnsmessage.TypeA:
			answer.Body = &dnsmessage.AResource{A: address.As4()}
		case address.Is6() && question.Type == dnsmessage.TypeAAAA:
			answer.Body = &dnsmessage.AAAAResource{AAAA: address.As16()}
		default:
			continue
		}
		response.Answers = append(response.Answers, answer)
	}
	return response
}
