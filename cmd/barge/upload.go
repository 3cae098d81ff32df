package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/input"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
)

// uploadInput uploads paths as one file. It removes from options those that it has applied already.
func uploadInput(
	ctx context.Context, server remoteServer, paths []string, options *rows.Options, idempotencyKey string,
) (*api.File, error) {
	files := input.Files{Paths: paths, Options: *options, Limits: rows.DefaultLimits()}
	isSelfContained, err := files.IsSelfContained()
	if err != nil {
		return nil, err
	}
	if isSelfContained {
		return uploadFile(ctx, server, paths[0], idempotencyKey)
	}
	// The server adds the further models and samples, so that each attachment is uploaded once.
	*options = rows.Options{
		Endpoint: options.Endpoint, Models: options.Models, Samples: options.Samples, ColumnPrefix: options.ColumnPrefix,
	}
	files.Options.Models = options.Models[:min(len(options.Models), 1)]
	files.Options.Samples = 0
	return uploadBatchLines(ctx, server, files, idempotencyKey)
}

func uploadFile(ctx context.Context, server remoteServer, path, idempotencyKey string) (*api.File, error) {
	content, err := input.Open(path)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	file, err := server.UploadFile(ctx, filepath.Base(path), content, idempotencyKey)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// uploadBatchLines converts files to batch lines, which hold their attachments. It spools them, so that an invalid
// file is reported before the upload starts.
func uploadBatchLines(
	ctx context.Context, server remoteServer, files input.Files, idempotencyKey string,
) (*api.File, error) {
	lines := spool.New(spool.Options{})
	defer lines.Close()
	summary, err := files.Read(lines.WriteLine)
	if err != nil {
		return nil, err
	}
	firstLine, err := lines.ReadLineAt(0)
	if err != nil {
		return nil, err
	}
	rest := io.NewSectionReader(lines, int64(len(firstLine)), lines.Size()-int64(len(firstLine)))
	firstLine, err = rows.Table{ColumnTypes: summary.ColumnTypes, Delimited: summary.Delimited}.AddTo(firstLine)
	if err != nil {
		return nil, err
	}
	return server.UploadFile(ctx, "requests.jsonl", io.MultiReader(bytes.NewReader(firstLine), rest), idempotencyKey)
}

// checkOutputCapacity rejects paths whose results cannot fit the output's format. It skips a pipe, which can be read
// only once, and leaves invalid rows to the server, whose limits may differ.
func checkOutputCapacity(output *outputFlags, paths []string, options rows.Options) error {
	isPipe := func(path string) bool {
		info, err := os.Stat(path)
		return path == "-" || err == nil && !info.IsDir() && !info.Mode().IsRegular()
	}
	format, err := output.selectFormat()
	if err != nil || slices.ContainsFunc(paths, isPipe) {
		return err
	}
	files := input.Files{Paths: paths, Options: options, Limits: rows.DefaultLimits()}
	err = format.CheckCapacity(export.Input{ForEachLine: func(visit func([]byte) error) error {
		_, err := files.Read(visit)
		return err
	}})
	if _, isTooLarge := errors.AsType[*tabular.UnsupportedError](err); isTooLarge {
		return exit.Invalidf("%w", err)
	}
	return nil
}
