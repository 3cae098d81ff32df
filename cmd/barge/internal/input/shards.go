package input

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/shared/compression"
	"github.com/barge/barge/shared/rows"
)

// A shard is one of the files of a directory that holds a single data set.

// dataExtensions are those of files that hold rows, whatever their names.
var dataExtensions = []string{".parquet", ".jsonl", ".ndjson", ".csv", ".tsv"}

var (
	// shardName matches the names that Spark, DuckDB and Hugging Face give to shards.
	shardName = regexp.MustCompile(`^part[-._]\d|^data_\d|-\d+-of-\d+`)
	digits    = regexp.MustCompile(`\d+`)
)

func getExtension(name string) string {
	return strings.ToLower(path.Ext(compression.TrimExtension(name)))
}

// isMarker reports whether f is a file such as _SUCCESS, which Spark writes beside the shards.
func (f inputFile) isMarker() bool { return strings.HasPrefix(path.Base(f.name), "_") }

// isInMarkerDirectory reports whether f is under a directory such as _temporary or _delta_log.
func (f inputFile) isInMarkerDirectory() bool { return strings.Contains("/"+path.Dir(f.name), "/_") }

// findShards returns the shards among the files of a directory, in the order of their numbers. It returns nil
// unless all files but the markers are shards of one format.
func findShards(files []inputFile) ([]inputFile, error) {
	shards := slices.DeleteFunc(slices.Clone(files), func(f inputFile) bool {
		return f.isMarker() || f.isInMarkerDirectory()
	})
	for _, shard := range shards {
		extension := getExtension(shard.name)
		// A JSON file with another name may be a document.
		isData := slices.Contains(dataExtensions, extension) ||
			extension == ".json" && shardName.MatchString(path.Base(shard.name))
		if !isData || extension != getExtension(shards[0].name) {
			return nil, nil
		}
	}
	if index := slices.IndexFunc(files, inputFile.isInMarkerDirectory); index >= 0 && len(shards) > 0 {
		return nil, exit.Invalidf("%s has %s, so its files may be unfinished or obsolete, as in a Delta table; "+
			"export the table, or name its files", files[index].directory, path.Dir(files[index].name))
	}
	slices.SortStableFunc(
		shards,
		func(a, b inputFile) int { return strings.Compare(padNumbers(a.name), padNumbers(b.name)) },
	)
	return shards, nil
}

// padNumbers makes data_2 sort before data_10.
func padNumbers(name string) string {
	const width = 20
	return digits.ReplaceAllStringFunc(name, func(number string) string {
		return strings.Repeat("0", max(width-len(number), 0)) + number
	})
}

// listPartitions returns the columns that the directories of a shard state, as in year=2026/part-0.parquet.
func (f inputFile) listPartitions() (partitions []rows.Partition) {
	for directory := range strings.SplitSeq(path.Dir(f.name), "/") {
		name, value, isPartition := strings.Cut(directory, "=")
		if !isPartition || name == "" {
			continue
		}
		partition := rows.Partition{Name: unescapePartition(name), Value: new(unescapePartition(value))}
		if value == "__HIVE_DEFAULT_PARTITION__" || value == "NULL" {
			partition.Value = nil
		}
		partitions = append(partitions, partition)
	}
	return partitions
}

func unescapePartition(text string) string {
	if unescaped, err := url.PathUnescape(text); err == nil {
		return unescaped
	}
	return text
}
