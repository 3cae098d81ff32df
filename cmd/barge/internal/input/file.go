package input

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/s3"
)

// inputFile is a local file, an S3 object or standard input.
type inputFile struct {
	path string // for messages and results
	// directory is the one that the user named, and name is relative to it, with slashes. Both are empty if the user
	// named the file itself.
	directory, name string
}

// Open opens a file or S3 object that the user named, or standard input for "-".
func Open(path string) (io.ReadCloser, error) { return inputFile{path: path}.open() }

func (f inputFile) open() (content io.ReadCloser, err error) {
	switch {
	case f.path == "-":
		return os.Stdin, nil
	case s3.IsURL(f.path):
		content, err = s3.Open(f.path)
	case f.directory != "":
		content, err = openInRoot(f.directory, f.name)
	case isLocalDirectory(f.path):
		return nil, exit.Invalidf("%s is a directory; name a file", f.path)
	default:
		content, err = os.Open(f.path)
	}
	if err != nil {
		return nil, newReadError(f.path, err)
	}
	return content, nil
}

func newReadError(path string, err error) error {
	return exit.Invalidf("cannot read %s: %w", path, removePath(err))
}

// removePath returns the cause of an *fs.PathError, and any other error unchanged.
func removePath(err error) error {
	if pathErr, isPathErr := errors.AsType[*fs.PathError](err); isPathErr {
		return pathErr.Err
	}
	return err
}

// openInRoot opens a regular file in directory. No symbolic link or ".." in name can lead outside directory.
func openInRoot(directory, name string) (io.ReadCloser, error) {
	root, err := os.OpenRoot(directory)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if _, statErr := os.Stat(filepath.Join(directory, name)); err != nil && statErr == nil {
		return nil, fmt.Errorf("a symbolic link is absolute or leads outside %s; replace it with a copy", directory)
	}
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a named pipe would block
		return nil, errors.New("it is not a regular file")
	}
	return root.Open(name)
}

// getAttachmentDirectory returns the directory to which the paths in the rows of f are relative, and confined.
func (f inputFile) getAttachmentDirectory() string {
	if s3.IsURL(f.path) {
		return s3.AddSeparator(cmp.Or(f.directory, f.path[:strings.LastIndexByte(f.path, '/')]))
	}
	if f.directory != "" {
		return f.directory
	}
	if info, err := os.Stat(f.path); err != nil || !info.Mode().IsRegular() || strings.HasPrefix(f.path, "/dev/") {
		return "." // standard input or a pipe
	}
	return filepath.Dir(f.path)
}

// openAttachment opens the file that a row names. name is relative to directory, or is an absolute path or S3 URL
// inside it.
func openAttachment(directory, name string) (io.ReadCloser, error) {
	isObject := s3.IsURL(directory)
	if isObject {
		name = strings.TrimPrefix(name, directory)
	} else if filepath.IsAbs(name) {
		name = makeRelative(directory, name)
	}
	if !filepath.IsLocal(name) || strings.Contains(name, "://") {
		return nil, fmt.Errorf("it is outside the input's directory %s", directory)
	}
	name = path.Clean(filepath.ToSlash(name))
	if isHidden(name) { // such as .env or .ssh/id_rsa, which a downloaded data set could name
		return nil, errors.New("a hidden file is never attached")
	}
	var content io.ReadCloser
	var err error
	if isObject {
		content, err = s3.Open(directory + name)
	} else {
		content, err = openInRoot(directory, name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no such file in the input's directory %s; paths are relative to it, so move "+
			"the input to the directory that they start from", directory)
	}
	return content, removePath(err)
}

// makeRelative returns absolutePath relative to directory if it is inside it, and otherwise unchanged.
func makeRelative(directory, absolutePath string) string {
	relative, err := filepath.Rel(resolvePath(directory), resolvePath(filepath.Dir(absolutePath)))
	if err != nil || !filepath.IsLocal(relative) {
		return absolutePath
	}
	return filepath.Join(relative, filepath.Base(absolutePath))
}

// isHidden reports whether an element of name, a path with slashes, starts with a dot.
func isHidden(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(element string) bool {
		return element != "." && strings.HasPrefix(element, ".")
	})
}

// resolvePath returns path as an absolute path, without symbolic links if it exists.
func resolvePath(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return absolute
	}
	return resolved
}
