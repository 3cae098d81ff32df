package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

const adminKey = "admin-key-0123456789"

func TestMain(m *testing.M) { harness.Main(m) }

// formatLaterHours returns an active_hours window that begins in about six hours, and the time at which it does.
func formatLaterHours() (window string, startsAt time.Time) {
	startsAt = time.Now().Add(6 * time.Hour).Truncate(time.Minute).In(time.FixedZone("", 9*60*60))
	return startsAt.Format("15:04-") + startsAt.Add(time.Hour).Format("15:04") + " Asia/Tokyo", startsAt
}

func formatLabels(upstream, status string) []string {
	return []string{fmt.Sprintf("upstream=%q", upstream), fmt.Sprintf("status=%q", status)}
}

// awaitBacklog waits until exactly one of servers exports that upstream has rowCount rows with status. It returns the
// metrics of all.
func awaitBacklog(t *testing.T, upstream, status string, rowCount int, servers ...*harness.Server) harness.Metrics {
	t.Helper()
	labels := formatLabels(upstream, status)
	var metrics harness.Metrics
	harness.WaitUntil(t, fmt.Sprint(rowCount, " rows in the backlog ", labels), func() bool {
		metrics = ""
		for _, server := range servers {
			metrics += server.Metrics()
		}
		isExportedOnce := len(metrics.Series("barge_backlog_rows", labels...)) == 1
		return isExportedOnce && metrics.Sum("barge_backlog_rows", labels...) == float64(rowCount)
	})
	return metrics
}

func getPool(server *harness.Server) gjson.Result {
	return gjson.Get(server.As(adminKey).Get("/v1/upstreams"), `data.#(name=="gpu")`)
}

// awaitPool waits until the JSON at path in the upstream gpu equals expected.
func awaitPool(t *testing.T, server *harness.Server, path, expected string) {
	t.Helper()
	harness.WaitUntil(t, path+" to be "+expected, func() bool { return getPool(server).Get(path).Raw == expected })
}

func awaitCall(t *testing.T, replica *fake.Upstream) {
	t.Helper()
	harness.WaitUntil(t, "a call to "+replica.Origin, func() bool { return replica.Stats().Calls > 0 })
}
