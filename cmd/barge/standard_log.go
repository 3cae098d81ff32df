package main

import (
	"bytes"
	"log"
	"os"
)

// The client of net/http writes to the standard logger, and has no setting for that.
func init() { log.SetOutput(standardLogFilter{}) }

// standardLogFilter drops the entry in which net/http quotes the bytes that
// follow a response on its connection. Those may hold a prompt.
type standardLogFilter struct{}

func (standardLogFilter) Write(entry []byte) (int, error) {
	if bytes.Contains(entry, []byte("Unsolicited response received")) {
		return len(entry), nil
	}
	return os.Stderr.Write(entry)
}
