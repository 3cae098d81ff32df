package output

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/cmd/barge/internal/exit"
)

// PrepareSummary is Prepare for the file of --summary, which must be none of otherPaths. It returns nil if path is
// empty.
func PrepareSummary(path string, otherPaths ...string) (*Target, error) {
	if path == "" {
		return nil, nil
	}
	if path == "-" {
		return nil, exit.Invalidf("--summary takes a file, since standard output is for the results")
	}
	target, err := Prepare(path)
	if err != nil {
		return nil, err
	}
	isTarget := func(other string) bool {
		return filepath.Clean(other) == filepath.Clean(path) || target.IsSameFile(other)
	}
	if slices.ContainsFunc(otherPaths, isTarget) {
		return nil, exit.Invalidf("--summary would overwrite %s; choose another file", path)
	}
	target.isSummary = true
	return target, nil
}

// isSummary reports whether content is empty, or what --summary writes.
func isSummary(content io.Reader) bool {
	const maxSummaryBytes = 4 << 20
	text, err := io.ReadAll(io.LimitReader(content, maxSummaryBytes))
	return err == nil && (len(text) == 0 || gjson.ValidBytes(text) && gjson.GetBytes(text, "duration_seconds").Exists())
}

// WriteJSON writes data as indented JSON.
func (t *Target) WriteJSON(data any) error {
	return t.Write(func(w io.Writer) error {
		if err := json.MarshalWrite(w, data, json.Deterministic(true), jsontext.WithIndent("  ")); err != nil {
			return err
		}
		_, err := fmt.Fprintln(w)
		return err
	})
}
