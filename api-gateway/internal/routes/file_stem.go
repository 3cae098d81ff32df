package routes

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/barge/barge/shared/batch"
)

var dataExtensions = []string{
	".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".gz", ".zst",
}

// maxStemRunes keeps a file name within 255 bytes.
const maxStemRunes = 50

// buildFileStem returns the start of the names of a batch's downloads: its name, or else its id. A retry and a
// template's run inherit the name, so they get a suffix.
func buildFileStem(record *batch.Record) string {
	name := cmp.Or(record.Metadata["name"], record.Metadata["description"], record.InputFilename)
	for slices.Contains(dataExtensions, strings.ToLower(path.Ext(name))) {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	runes := []rune(strings.Join(strings.FieldsFunc(name, isUnsafeInFileName), "_"))
	stem := strings.Trim(string(runes[:min(len(runes), maxStemRunes)]), "._-")
	switch {
	case stem == "":
		return record.ID
	case record.RetryOf != "":
		return stem + "_retry"
	case record.TemplateID != "":
		return stem + record.CreatedAt.UTC().Format("_2006-01-02T1504Z")
	}
	return stem
}

func isUnsafeInFileName(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Number) && !strings.ContainsRune("._-", r)
}
