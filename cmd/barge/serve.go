package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/barge/barge"
	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/terminal"
)

func newServeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server: OpenAI's and Anthropic's batch APIs, and Barge's own.

SIGHUP reloads the configuration. Ctrl-C or SIGTERM lets calls in flight finish
and stops; a second one stops at once.`,
		Example: "  barge serve --upstream http://127.0.0.1:8000/v1\n  barge serve --config barge.yaml --listen :8080",
		Args:    requireArgs(0, 0, "no arguments"),
	}
	source := addConfigFlags(command)
	source.addFleetFlags(command)
	var options barge.Options
	flags := command.Flags()
	flags.StringVar(&options.DataDir, "data", "barge-data", "keep all data in `DIR`")
	flags.StringVar(&options.Listen, "listen", defaultAddress, "serve HTTP on `ADDR`")
	flags.StringVar(&options.NATS, "nats", "",
		"use the NATS server or cluster at these comma-separated `URLS` (default: an embedded one)")
	flags.StringVar(&options.NATSListen, "nats-listen", "", "let clients reach the embedded NATS server on `ADDR`")
	flags.StringSliceVar(&options.Services, "services", nil,
		"run only this `LIST` of "+strings.Join(barge.Services, ",")+" (default: all)")
	pprofAddress := flags.String("pprof-listen", "", "serve Go's profiles at /debug/pprof/ on this loopback `ADDR`")
	level := slog.LevelInfo
	flags.TextVar(&level, "log-level", level, "log from this `LEVEL` up: debug, info, warn or error")

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		for i, name := range options.Services {
			options.Services[i] = strings.TrimSpace(name)
			if !slices.Contains(barge.Services, options.Services[i]) {
				return exit.Invalidf("--services: %q is none of %s", name, strings.Join(barge.Services, ", "))
			}
		}
		if options.Listen == "" {
			return exit.Invalidf("--listen needs an address, such as %s", defaultAddress)
		}
		if options.Config, err = source.load(); err != nil {
			return err
		}
		options.Log = newLogger(level)
		if *pprofAddress != "" {
			profileServer, err := startProfileServer(*pprofAddress, options.Log)
			if err != nil {
				return err
			}
			defer profileServer.Close()
		}
		if options.NATS == "" {
			addProcsForFsync()
		}
		return runServer(exit.WithInterrupt(command.Context()), options, source)
	}
	return command
}

// newLogger logs text if standard error is a terminal, and JSON otherwise.
func newLogger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if terminal.IsTerminal(os.Stderr) {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}

func runServer(ctx context.Context, options barge.Options, source *configFlags) error {
	reloadSignals := make(chan os.Signal, 1)
	signal.Notify(reloadSignals, syscall.SIGHUP)
	server, err := barge.Start(ctx, options)
	if err != nil {
		if ctx.Err() != nil {
			return nil //nolint:nilerr // a signal during the start is a clean stop
		}
		return err
	}
	log := options.Log
	if file := server.KeyFile(); file != "" {
		log.Info(fmt.Sprintf("no API key is configured, so Barge keeps one in %[1]s; "+
			"to use it: export BARGE_API_KEY=$(cat '%[1]s')", file))
	}
	if len(options.Config.Models) == 0 {
		log.Warn("no upstream is configured, so only the model echo is served; give --upstream or --config")
	}
	log.Info("listening on "+server.URL(), "version", getVersion())
	if len(options.Services) == 0 || slices.Contains(options.Services, "gateway") {
		key := "an API key"
		if file := server.KeyFile(); file != "" {
			key = "the key in " + file
		}
		log.Info(fmt.Sprintf("the web panel is at %s/; sign in with %s", server.URL(), key))
	}
	for {
		select {
		case <-reloadSignals:
			reloadConfig(server, source, log)
		case <-ctx.Done():
			log.Info("stopping once the calls in flight have finished; signal again to stop at once")
			return server.Close()
		case <-server.Done():
			return server.Close()
		}
	}
}

func reloadConfig(server *barge.Server, source *configFlags, log *slog.Logger) {
	if err := server.ReloadFrom(source.load); err != nil {
		log.Error("reload rejected; the previous configuration still applies", "error", err)
		return
	}
	log.Info("configuration reloaded")
}
