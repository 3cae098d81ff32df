package main

import (
	"github.com/spf13/cobra"

	"github.com/barge/barge/shared/batch"
)

func addDedupeFlag(command *cobra.Command, dedupe *batch.Dedupe) {
	const usage = "make one call for identical requests: `MODE` auto (deterministic ones; the default), all or off"
	command.Flags().Func("dedupe", usage, func(text string) error {
		*dedupe = batch.Dedupe(text)
		return dedupe.Validate()
	})
}
