package api_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/barge/barge/shared/audit"
)

func TestFailedLoginsAreRateLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output strings.Builder
		log := audit.NewLoginLog(slog.New(slog.NewTextHandler(&output, nil)))
		for range 1000 {
			log.LogFailure(t.Context(), audit.LoginFailure{Reason: "unknown_key"})
		}
		log.LogFailure(t.Context(), audit.LoginFailure{KeyName: "ann\nmsg=audit", Reason: "revoked"})
		time.Sleep(time.Second)
		log.LogFailure(t.Context(), audit.LoginFailure{Reason: "unknown_key"})
		lines := strings.Split(strings.TrimSpace(output.String()), "\n")
		if len(lines) != 12 || !strings.HasSuffix(lines[10], "reason=revoked suppressed=990") {
			t.Errorf("expected 10 lines, one of the revoked key and a later one; got:\n%s", output.String())
		}
	})
}
