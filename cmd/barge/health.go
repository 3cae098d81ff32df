package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const healthTimeout = 5 * time.Second

func newHealthCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "health",
		Short: "Check whether a server is ready; needs no key",
		Long: "Check whether a Barge process is ready, as a container's probe does.\n" +
			"The exit status is 0 if it is, and 1 if not.",
		Args: requireArgs(0, 0, "no arguments"),
	}
	address := command.Flags().String("server", "",
		"the server's `URL` (default: BARGE_URL, or http://"+defaultAddress+")")
	command.RunE = func(command *cobra.Command, _ []string) error {
		baseURL, err := resolveServerURL(*address)
		if err != nil {
			return err
		}
		if err := checkReadiness(command.Context(), baseURL); err != nil {
			return err
		}
		fmt.Println("ready")
		return nil
	}
	return command
}

func checkReadiness(ctx context.Context, baseURL string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, baseURL+"/readyz", nil)
	if err != nil {
		return err
	}
	httpClient := &http.Client{Timeout: healthTimeout}
	if net.ParseIP(request.URL.Hostname()).IsLoopback() {
		// A certificate names the public address, not the loopback address. No API key is sent.
		httpClient.Transport = &http.Transport{
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		}
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return fmt.Errorf("no response from %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1024))
	text := strings.TrimSpace(string(body))
	switch {
	case err != nil:
		return fmt.Errorf("read the server's response: %w", err)
	case response.StatusCode == http.StatusOK && text == "ready":
		return nil
	case strings.HasPrefix(text, "not ready"):
		return errors.New(text)
	}
	return fmt.Errorf("%s responded %s, and not as Barge does; is that the server's address?", request.URL.Host,
		response.Status)
}
