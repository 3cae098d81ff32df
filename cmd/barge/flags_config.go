package main

import (
	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/shared/config"
)

// configFlags are --config, --upstream and the settings of --upstream.
type configFlags struct{ config.Source }

func addConfigFlags(command *cobra.Command) *configFlags {
	f := &configFlags{}
	command.Flags().StringVar(&f.Upstream, "upstream", "",
		"the base `URL` of an OpenAI-compatible server that serves every model; its key is BARGE_UPSTREAM_KEY")
	command.Flags().StringArrayVar(&f.UpstreamHeaders, "upstream-header", nil,
		"send `'NAME: VALUE'` with every request to --upstream; may be repeated")
	command.Flags().StringVar(&f.UpstreamStream, "upstream-stream", "",
		"`WHEN` to request streamed responses from --upstream: auto (default), always or never")
	command.Flags().StringVarP(&f.File, "config", "c", "", "the configuration `FILE`")
	return f
}

// addFleetFlags adds the flags that matter only to a command that calls upstreams.
func (f *configFlags) addFleetFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.Fleet.Discovery, "discovery", "",
		"find each upstream's replicas by `METHOD`: static (default), or dns for every address of its host name")
	flags.StringVar(&f.Fleet.ReservedConcurrency, "reserved-concurrency", "",
		"leave `N` slots of each replica to other clients (default: auto)")
	flags.StringArrayVar(&f.Fleet.ActiveHours, "active-hours", nil,
		"start calls only within `WINDOW`, such as '22:00-06:00 Europe/Paris' (default zone: UTC); may be repeated")
}

func (f *configFlags) load() (*config.Config, error) {
	cfg, err := config.Load(f.Source)
	if err != nil {
		return nil, exit.Invalidf("%w", err)
	}
	return cfg, nil
}
