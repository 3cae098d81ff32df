package report

import (
	"cmp"
	"io"
	"strings"

	"github.com/barge/barge/shared/api"
)

// PrintKeys prints a table of keys.
func PrintKeys(w io.Writer, keys ...api.Key) {
	formatOptionalTime := func(unixSeconds *int64) string {
		if unixSeconds == nil {
			return "-"
		}
		return formatTime(*unixSeconds)
	}
	t := newTable(w, "NAME", "WORKSPACE", "STATUS", "SOURCE", "MODELS", "CREATED", "EXPIRES")
	for _, key := range keys {
		workspace := "(admin)"
		models := "-"
		if key.Workspace != nil {
			workspace = *key.Workspace
			models = cmp.Or(strings.Join(key.Models, ","), "*")
		}
		t.addRow(key.Name, workspace, string(key.Status), string(key.Source), models,
			formatOptionalTime(key.CreatedAt), formatOptionalTime(key.ExpiresAt))
	}
	t.flush()
}
