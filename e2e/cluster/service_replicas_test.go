//go:build unix

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

// A serviceProcess is one instance of some services. Each start has an empty data directory.
type serviceProcess struct {
	t              *testing.T
	name, services string
	options        harness.Options
	proxies        faultProxies
	process        atomic.Pointer[harness.Process]
	startCount     int
}

type serviceProcesses []*serviceProcess

// startServiceProcesses starts two processes for each of serviceLists, without waiting for readiness.
func startServiceProcesses(t *testing.T, cluster nodes, config string, serviceLists ...string) (all serviceProcesses) {
	for _, services := range serviceLists {
		for i := range 2 {
			proxies, urls := cluster.newClientProxies()
			p := &serviceProcess{t: t, name: fmt.Sprint(services, i), services: services, proxies: proxies}
			p.options = harness.Options{Config: config, Args: []string{"--nats", urls, "--services", services}}
			p.start()
			all = append(all, p)
		}
	}
	return all
}

func (p *serviceProcess) hasService(service string) bool {
	return strings.Contains(p.services, service)
}

func (p *serviceProcess) start() {
	process := harness.Start(p.t, harness.ServeCommand(p.t, p.options))
	p.process.Store(process)
	p.startCount++
	if *logDir != "" {
		file := filepath.Join(*logDir, fmt.Sprintf("%s-%03d.log", p.name, p.startCount))
		p.t.Cleanup(func() { harness.RequireNoError(p.t, os.WriteFile(file, []byte(process.Stderr()), 0o600)) })
	}
}

func (p *serviceProcess) signal(signal os.Signal) { p.process.Load().Signal(signal) }

func (p *serviceProcess) stop(signal os.Signal) {
	p.signal(signal)
	if status := p.process.Load().Wait(); signal == syscall.SIGTERM && status != 0 {
		p.t.Errorf("%s stopped with status %d", p.name, status)
	}
}

// url returns "" unless the process is running.
func (p *serviceProcess) url() string {
	if process := p.process.Load(); !process.Exited() {
		return process.Origin()
	}
	return ""
}

func (p *serviceProcess) awaitReady() *harness.Client { return p.process.Load().AwaitProbe("/readyz") }

func (all serviceProcesses) awaitReady() {
	for _, p := range all {
		p.awaitReady()
	}
}

func (all serviceProcesses) filterByService(service string) (some serviceProcesses) {
	for _, p := range all {
		if p.hasService(service) {
			some = append(some, p)
		}
	}
	return some
}
