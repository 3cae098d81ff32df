package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/api"
)

func newKeysCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "keys",
		Short: "Create, list, expire and revoke API keys",
		Long: `Create, list, expire and revoke API keys.

This takes an admin key. On a server whose configuration file has no keys, the
generated key or the server's BARGE_API_KEY works too.`,
		Args: requireArgs(0, 0, "one of the commands create, list, expire and revoke"),
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newCreateKeyCommand(), newListKeysCommand(), newExpireKeyCommand(), newRevokeKeyCommand())
	return command
}

func newCreateKeyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a key, and print its secret once",
		Example: "  barge keys create ann --workspace research --expires-in 30d\n  barge keys create oncall --admin",
		Args:    requireArgs(1, 1, "one key name"),
	}
	var request api.CreateKeyRequest
	flags := command.Flags()
	flags.StringVar(&request.Workspace, "workspace", "", "the workspace's `NAME`; an unknown one is created")
	flags.BoolVar(&request.Admin, "admin", false, "create an admin key, which has no workspace")
	flags.StringSliceVar(&request.Models, "models", nil, "allow only this `LIST` of models or patterns (default: all)")
	addExpiresInFlag(command, &request.KeyExpiry, "never")
	return makeClientCommand(command, func(ctx context.Context, server remoteServer, args []string) error {
		if request.Admin == (request.Workspace != "") {
			return exit.Invalidf("give either --workspace or --admin")
		}
		request.Name = args[0]
		for i, pattern := range request.Models {
			request.Models[i] = strings.TrimSpace(pattern)
		}
		key, err := server.CreateKey(ctx, request)
		if err != nil {
			return err
		}
		return server.printResponse(key, func() {
			fmt.Println(terminal.EscapeLine(key.Secret))
			fmt.Fprintf(os.Stderr, "Created the key %s. Barge stores only its hash, and cannot show it again.\n", args[0])
		})
	})
}

func addExpiresInFlag(command *cobra.Command, expiry *api.KeyExpiry, defaultText string) {
	usage := "expire after `DURATION`, such as 12h or 30d (default: " + defaultText + ")"
	command.Flags().Func("expires-in", usage, func(text string) error {
		expiry.ExpiresIn = &text
		return nil
	})
}

func newListKeysCommand() *cobra.Command {
	return makeClientCommand(&cobra.Command{
		Use:   "list",
		Short: "List the keys, without their secrets",
		Args:  requireArgs(0, 0, "no arguments"),
	}, func(ctx context.Context, server remoteServer, _ []string) error {
		keys, err := server.ListKeys(ctx)
		if err != nil {
			return err
		}
		return server.printResponse(keys, func() { report.PrintKeys(os.Stdout, keys...) })
	})
}

func newExpireKeyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "expire NAME",
		Short: "Set when a key expires",
		Args:  requireArgs(1, 1, "one key name"),
	}
	var expiry api.KeyExpiry
	addExpiresInFlag(command, &expiry, "at once")
	return makeClientCommand(command, func(ctx context.Context, server remoteServer, args []string) error {
		key, err := server.ExpireKey(ctx, args[0], expiry)
		if err != nil {
			return err
		}
		return server.printResponse(key, func() { report.PrintKeys(os.Stdout, *key) })
	})
}

func newRevokeKeyCommand() *cobra.Command {
	return makeClientCommand(&cobra.Command{
		Use:   "revoke NAME",
		Short: "Revoke a key, and end its sessions and connections",
		Args:  requireArgs(1, 1, "one key name"),
	}, func(ctx context.Context, server remoteServer, args []string) error {
		key, err := server.RevokeKey(ctx, args[0])
		if err != nil {
			return err
		}
		return server.printResponse(key, func() { fmt.Println(terminal.EscapeLine(key.Name), "revoked") })
	})
}
