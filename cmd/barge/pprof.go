package main

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/barge/barge/cmd/barge/internal/exit"
)

const profileHeaderTimeout = 10 * time.Second

// startProfileServer serves pprof on address, which must be a loopback address because the routes take no key.
//
// It is not part of package barge, since importing net/http/pprof adds routes to the http.DefaultServeMux of a program
// that embeds Barge.
func startProfileServer(address string, log *slog.Logger) (*http.Server, error) {
	tcpAddress, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || !tcpAddress.IP.IsLoopback() {
		return nil, exit.Invalidf("--pprof-listen must be a loopback address such as 127.0.0.1:6060; got %q", address)
	}
	listener, err := net.ListenTCP("tcp", tcpAddress)
	if err != nil {
		return nil, fmt.Errorf("--pprof-listen: %w", err)
	}
	// pprof.Cmdline is omitted, because --nats may contain a password.
	routes := http.NewServeMux()
	routes.HandleFunc("/debug/pprof/", pprof.Index)
	routes.HandleFunc("/debug/pprof/profile", pprof.Profile)
	routes.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: profileHeaderTimeout}
	go func() { _ = server.Serve(listener) }() // Serve returns only after Close
	log.Info("profiles are at http://" + listener.Addr().String() + "/debug/pprof/")
	return server, nil
}
