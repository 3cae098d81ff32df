package input

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/s3"
)

func isLocalDirectory(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.IsDir()
}

// isDirectory reports whether path is a local directory, or an S3 URL that names no object.
func isDirectory(path string) (bool, error) {
	if !s3.IsURL(path) {
		return isLocalDirectory(path), nil
	}
	if !s3.HasKey(path) {
		return true, nil
	}
	_, err := s3.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, newReadError(path, err)
	}
	return err != nil, nil
}

// listDirectory returns the files under directory in lexical order, other than hidden ones.
func listDirectory(directory string) ([]inputFile, error) {
	if s3.IsURL(directory) {
		return listObjects(directory)
	}
	standardOutput, _ := os.Stdout.Stat() // nil matches no file
	var files []inputFile
	err := fs.WalkDir(os.DirFS(directory), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(directory, name)
		switch {
		case err != nil:
			return newReadError(path, err)
		case isHidden(name) && entry.IsDir():
			return fs.SkipDir
		case isHidden(name) || entry.IsDir():
			return nil
		}
		if info, err := entry.Info(); err != nil || !os.SameFile(info, standardOutput) {
			files = append(files, inputFile{path: path, directory: directory, name: name})
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		return nil, exit.Invalidf("the directory %s has no files, other than hidden ones", directory)
	}
	return files, err
}

func listObjects(directory string) ([]inputFile, error) {
	names, err := s3.List(directory)
	if err != nil {
		return nil, newReadError(directory, err)
	}
	slices.Sort(names)
	var files []inputFile
	for _, name := range slices.DeleteFunc(names, isHidden) {
		files = append(files, inputFile{path: s3.AddSeparator(directory) + name, directory: directory, name: name})
	}
	if len(files) == 0 {
		return nil, exit.Invalidf("cannot read %s: there is no such object, and none under %s", directory,
			s3.AddSeparator(directory))
	}
	return files, nil
}

// CheckOutputIsOutside rejects an outputPath under one of the directories in
// paths, where it could replace an input or become a row of the next run.
func CheckOutputIsOutside(outputPath string, paths []string) error {
	if outputPath == "" || outputPath == "-" {
		return nil
	}
	for _, path := range paths {
		isInside := s3.IsURL(path) && strings.HasPrefix(outputPath, s3.AddSeparator(path))
		if !s3.IsURL(outputPath) && isLocalDirectory(path) {
			isInside = filepath.IsLocal(makeRelative(path, resolvePath(outputPath)))
		}
		if isInside {
			return exit.Invalidf("--output %s is inside the input directory %s, where it would be read as a row; "+
				"choose a path outside it", outputPath, path)
		}
	}
	return nil
}
