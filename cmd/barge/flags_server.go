package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/client"
	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/shared/config"
)

const defaultAddress = "127.0.0.1:8080"

// remoteServer is the client of the server that --server names, with the output format that --json selects.
type remoteServer struct {
	*client.Client
	printsJSON bool
}

// makeClientCommand adds --server and --json to command, and makes it call run. Call it after adding the command's own
// flags, so that the help lists those first.
func makeClientCommand(
	command *cobra.Command,
	run func(ctx context.Context, server remoteServer, args []string) error,
) *cobra.Command {
	var server remoteServer
	address := command.Flags().String("server", "",
		"the server's `URL` (default: BARGE_URL, or http://"+defaultAddress+"); its key is BARGE_API_KEY")
	command.Flags().BoolVar(&server.printsJSON, "json", false, "print only data, as JSON")
	command.RunE = func(command *cobra.Command, args []string) error {
		baseURL, err := resolveServerURL(*address)
		if err != nil {
			return err
		}
		key, err := config.LookupSecret("BARGE_API_KEY")
		if err != nil {
			return exit.Invalidf("%w", err)
		}
		server.Client = &client.Client{URL: baseURL, Key: strings.TrimSpace(key)}
		if server.Key == "" {
			return exit.Invalidf("set BARGE_API_KEY to a key of the server; " +
				"if the server generated one, `barge serve` logged the path of its file")
		}
		return run(command.Context(), server, args)
	}
	return command
}

// resolveServerURL returns the base URL, without /v1, from flag, BARGE_URL or the default, in that order.
func resolveServerURL(flag string) (string, error) {
	baseURL, err := config.ParseBaseURL(cmp.Or(flag, os.Getenv("BARGE_URL"), "http://"+defaultAddress))
	if err != nil {
		return "", exit.Invalidf("--server or BARGE_URL: %w", err)
	}
	return strings.TrimSuffix(baseURL, "/v1"), nil // users copy the URL from SDK settings, which include /v1
}

// printResponse prints data as JSON with --json, and calls printText otherwise.
func (r remoteServer) printResponse(data any, printText func()) error {
	if r.printsJSON {
		return printJSON(data)
	}
	printText()
	return nil
}
