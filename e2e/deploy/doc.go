// Package deploy checks the files in deploy/ as far as possible without external tools, and the command that
// containers use as their probe.
package deploy
