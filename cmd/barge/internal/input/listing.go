package input

import (
	"github.com/barge/barge/cmd/barge/internal/exit"
)

// listFiles returns the files in f.Paths and under its directories. isEachFile is true if each of them is one row,
// as the option or a directory that does not hold shards requests.
func (f Files) listFiles() (files []inputFile, isEachFile bool, err error) {
	isEachFile = f.Options.EachFile
	var shardDirectory string
	for _, path := range f.Paths {
		isDirectory, err := isDirectory(path)
		if err != nil {
			return nil, false, err
		}
		if !isDirectory {
			files = append(files, inputFile{path: path})
			continue
		}
		found, err := listDirectory(path)
		var shards []inputFile
		if err == nil && !f.Options.EachFile {
			shards, err = findShards(found)
		}
		if err != nil {
			return nil, false, err
		}
		if len(shards) > 0 {
			found = shards
			shardDirectory = path
		} else {
			isEachFile = true
		}
		files = append(files, found...)
	}
	if isEachFile && shardDirectory != "" {
		return nil, false, exit.Invalidf("%s holds the shards of a data set, but another directory holds other files; "+
			"run them apart, or add --each-file", shardDirectory)
	}
	return files, isEachFile, nil
}

// IsSelfContained reports whether the input is one file of rows that names no other file, so that a server can read it.
func (f Files) IsSelfContained() (bool, error) {
	if len(f.Paths) > 1 || f.Options.EachFile || f.Options.HasAttachments() {
		return false, nil
	}
	isDirectory, err := isDirectory(f.Paths[0])
	return !isDirectory, err
}
