package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print Barge's version",
		Args:  requireArgs(0, 0, "no arguments"),
		Run: func(*cobra.Command, []string) {
			fmt.Printf("barge %s (%s, %s/%s)\n", getVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}

// getVersion returns the module version that the Go toolchain derived from the tag or the commit.
func getVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "development"
}
