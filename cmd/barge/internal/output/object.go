package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/barge/barge/cmd/barge/internal/resultfile"
	"github.com/barge/barge/cmd/barge/internal/s3"
	"github.com/barge/barge/shared/spool"
)

// This file writes a Target whose Path is an S3 URL.

// checkObjectWritable also checks the permission to read, which replacing an object needs.
func checkObjectWritable(url string) error {
	if !s3.HasKey(url) {
		return errors.New("name an object, such as s3://bucket/results.jsonl")
	}
	if err := s3.CheckWritable(url); err != nil {
		return err
	}
	if _, err := s3.Stat(url); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// writeObject spools the content, so that it can be compared with the object that it replaces, and be sent again.
func (t *Target) writeObject(writeContent func(io.Writer) error) error {
	content := spool.New(spool.Options{})
	defer content.Close()
	if err := writeContent(content); err != nil {
		return err
	}
	err := t.keepPreviousObject(content.Reader())
	if err == nil {
		err = s3.Upload(t.Path, content.Reader())
	}
	if err != nil {
		return fmt.Errorf("upload %s: %w", t.Path, err)
	}
	return nil
}

// keepPreviousObject copies the target to a numbered key if it has data that newContent lacks.
func (t *Target) keepPreviousObject(newContent io.Reader) error {
	oldContent, err := s3.Open(t.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer oldContent.Close()
	if resultfile.Supersedes(t.Endpoint, newContent, oldContent, os.TempDir()) {
		return nil
	}
	backupURL, err := backUpObject(t.Path)
	if err != nil {
		return fmt.Errorf("keep the previous object under a numbered key: %w", err)
	}
	t.reportBackup(backupURL)
	return nil
}

func backUpObject(url string) (string, error) {
	original, err := s3.Stat(url)
	if err != nil {
		return "", err
	}
	for number := 1; ; number++ {
		backupURL := formatBackupPath(url, number)
		existing, err := s3.Stat(backupURL)
		if errors.Is(err, fs.ErrNotExist) {
			return backupURL, s3.Copy(url, original.Size, backupURL)
		}
		if err != nil || existing == original { // an upload failed after this copy
			return backupURL, err
		}
	}
}
