// Package gateway serves Barge's HTTP API (OpenAI's, Anthropic's and Barge's own routes) and the web panel. It
// adapts requests to the operations of package api, and contains no batch logic.
package gateway

import (
	"context"
	"net"
	"net/http"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/api-gateway/internal/panel"
	"github.com/barge/barge/api-gateway/internal/routes"
	"github.com/barge/barge/api-gateway/internal/server"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/service"
)

// New returns the service, which closes listener when it stops. probes handles /healthz, /readyz and /metrics,
// which require no API key.
func New(listener net.Listener, probes http.Handler) service.Run {
	return func(ctx context.Context, env *service.Env, ready func()) error {
		rpcServer := rpc.NewServer(env.Bus.Conn)
		defer rpcServer.Close()
		finder := keyFinder{config: env.Config}
		api.FindKey.Serve(rpcServer, env.Log, api.WithoutBody(finder.findKey))
		if err := rpcServer.Ready(); err != nil {
			return err
		}
		scratch := env.GetScratchOptions(disk.Input)
		apiGroups := routes.All(env.Store, env.Results, probes)
		groups := panel.AddRoutes(apiGroups, env.Store, env.Results, env.NewCreator(), scratch)
		dependencies := httpapi.Dependencies{Config: env.Config, Log: env.Log, RPC: env.RPC, Buffers: env.Buffers}
		return server.New(dependencies, env.Telemetry, groups).Run(ctx, listener, ready)
	}
}

// keyFinder serves api.FindKey. Only a gateway's configuration is certain to
// have every key that can create a batch over HTTP.
type keyFinder struct{ config *config.Live }

func (f keyFinder) findKey(_ context.Context, _ api.Caller, request *api.FindKeyRequest) (*api.Caller, error) {
	caller, _ := api.FindCallerByKeyName(f.config.Get(), request.Name)
	return &caller, nil
}
