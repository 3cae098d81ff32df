package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/parquet"
	"github.com/barge/barge/shared/tabular/typedfile"
	"github.com/barge/barge/shared/tabular/xlsx"
)

func init() {
	registerWorkloads(
		workload{
			name: "parquet-5m", description: "barge run on 5,000,000 rows, Parquet in and out", isLarge: true,
			run: tableRun{rowCount: 5_000_000, extension: ".parquet"}.measure,
		},
		workload{
			name: "jsonl-5m", description: "barge run on the same rows, JSONL in and out", isLarge: true,
			run: tableRun{rowCount: 5_000_000, extension: ".jsonl"}.measure,
		},
		workload{
			name: "parquet", description: "barge run on 200,000 rows, as JSONL and as Parquet", isLarge: true,
			run: compareTableFormats(200_000, ".parquet"),
		},
		workload{
			name: "xlsx", description: "barge run on 100,000 rows, as JSONL and as a workbook", isLarge: true,
			run: compareTableFormats(100_000, ".xlsx"),
		},
		workload{
			name: "parquet-embeddings", description: "barge run for 100,000 embeddings of 1,536 numbers, to Parquet",
			isLarge: true, run: tableRun{rowCount: 100_000, extension: ".parquet", isEmbeddings: true}.measure,
		},
	)
}

var tableColumns = []tabular.Column{
	{Name: "id", Type: tabular.Type{Kind: batch.ColumnInt, Size: 64}},
	{Name: "prompt", Type: tabular.Type{Kind: batch.ColumnString}},
	{Name: "price", Type: tabular.Type{Kind: batch.ColumnDecimal, Size: 9, Scale: 2}},
	{Name: "created", Type: tabular.Type{Kind: batch.ColumnTimestamp, Scale: 6}},
}

var typedFormats = map[string]*typedfile.Format{".parquet": typedfile.Parquet, ".xlsx": typedfile.XLSX}

// tableRun is one `barge run` whose input and output have the same format.
type tableRun struct {
	rowCount     int
	extension    string
	isEmbeddings bool
}

func compareTableFormats(rowCount int, extension string) func(*trial) {
	return func(t *trial) {
		t.runSubtrial("jsonl", tableRun{rowCount: rowCount, extension: ".jsonl"}.measure)
		t.runSubtrial(extension[1:], tableRun{rowCount: rowCount, extension: extension}.measure)
	}
}

func (r tableRun) measure(t *trial) {
	directory := t.TempDir()
	r.writeInput(t, filepath.Join(directory, "in"+r.extension))
	options := fake.Options{Script: replyShort}
	args := []string{
		"run", "in" + r.extension, "--model", harness.Model, "--prompt-column", "prompt", "--output", "out" + r.extension,
	}
	if r.isEmbeddings {
		options.Script = replyEmbedding
		args = append(args, "--endpoint", "/v1/embeddings")
	}
	t.startUpstream(options)
	harness.Binary(t) // so that the build is not timed
	start := time.Now()
	run := harness.Start(t, harness.Command{Dir: directory, Args: append(args, "--upstream", t.fake.URL)})
	peakBytes, cpuSeconds := sampleUntilExit(run)
	elapsed := time.Since(start)
	if status := run.Wait(); status != 0 {
		t.Fatalf("exit status %d: %s", status, run.Stderr())
	}
	r.checkOutput(t, filepath.Join(directory, "out"+r.extension))
	t.report("rows/s", perSecond(r.rowCount, elapsed))
	t.report("CPU, µs a row", cpuSeconds*1e6/float64(r.rowCount))
	t.report("peak memory, MB", float64(peakBytes)/1e6)
}

func (r tableRun) writeInput(t *trial, path string) {
	file, err := os.Create(path)
	t.requireNoError(err)
	defer file.Close()
	var writer tabular.Writer
	switch r.extension {
	case ".parquet":
		writer = parquet.NewWriter(file, tableColumns)
	case ".xlsx":
		writer = xlsx.NewWriter(file, tableColumns, spool.Options{})
	default:
		writer = tabular.NewRecordsWriter(file, tableColumns)
	}
	defer writer.Close()
	text := newTextGenerator("tables")
	for row := 1; row <= r.rowCount; row++ {
		id := strconv.Itoa(row)
		t.requireNoError(writer.Write([]tabular.Value{
			{Text: id},
			tabular.NewString(fake.Tag(id) + text.generateEnglish(200)),
			{Text: fmt.Sprintf("%d.%02d", row%1000, row%100)},
			tabular.FormatTime(time.Unix(1_700_000_000+int64(row), 0).UTC(), tableColumns[3].Type),
		}))
	}
	t.requireNoError(writer.Finish())
}

// checkOutput checks that the output at path has every row, in order.
func (r tableRun) checkOutput(t *trial, path string) {
	file, err := os.Open(path)
	t.requireNoError(err)
	defer file.Close()
	var reader tabular.Reader
	idColumn := "barge_id"
	if format := typedFormats[r.extension]; format != nil {
		reader, err = format.Open(file, tabular.ReadOptions{MaxBytes: 1 << 40, MaxRowBytes: tabular.MaxResultRowBytes})
	} else {
		reader, err = tabular.NewRecordsReader(file)
		idColumn = "custom_id"
	}
	t.requireNoError(err)
	defer reader.Close()
	idIndex := slices.Index(tabular.ListNames(reader.Columns()), idColumn)
	for number := 1; number <= r.rowCount; number++ {
		row, err := reader.Read()
		t.requireNoError(err)
		if id := row.Cells[idIndex].Text; id != strconv.Itoa(number) {
			t.Fatalf("row %d of the output has the id %q", number, id)
		}
	}
}
