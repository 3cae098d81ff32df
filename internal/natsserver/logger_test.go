package natsserver

import (
	"log/slog"
	"strings"
	"testing"
)

func TestWarningsAreLoggedAsWarningsUnlessRoutine(t *testing.T) {
	var output strings.Builder
	l := &logger{log: slog.New(slog.NewTextHandler(&output, nil))}
	l.Warnf("Plaintext passwords detected, use nkeys or bcrypt")
	l.Warnf("Filestore [S] Stream state outdated, last block has additional entries, will rebuild")
	l.Warnf("Filestore [S] Stream state checksum did not match")
	logged := output.String()
	if strings.Count(logged, "\n") != 1 ||
		!strings.Contains(logged, `level=WARN msg="Filestore [S] Stream state checksum`) {
		t.Errorf("logged %q, expected only the checksum warning", logged)
	}
}
