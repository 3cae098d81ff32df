package resultfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/barge/barge/shared/compression"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/typedfile"
)

const peekSize = 64 << 10

// NewReader detects the format of an output. An empty one is JSONL. It copies a Parquet file or a workbook to
// scratchDir. The caller must Close the Reader.
func NewReader(file io.Reader, scratchDir string) (*Reader, error) {
	file = compression.NewReader(file)
	// A redirect in Windows PowerShell writes UTF-16. A file without a byte order mark passes unchanged.
	r := &Reader{text: bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), peekSize)}
	head, err := r.text.Peek(peekSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	typedFormat := typedfile.Detect("", head)
	head = bytes.TrimSpace(head)
	switch {
	case len(head) == 0:
		return r, nil
	case typedFormat != nil:
		err = r.openTypedFile(typedFormat, scratchDir)
	case head[0] != '{':
		r.table, err = export.NewCSVReader(r.text)
	case mayBeRecords(head):
		r.table, err = tabular.NewRecordsReader(r.text)
	case !bytes.Contains(head, []byte(`"custom_id"`)):
		return nil, newInvalidLineError(1)
	default:
		return r, nil
	}
	if err == nil {
		r.records, err = export.NewRecordReader(r.table)
	}
	if err != nil {
		r.Close()
		return nil, fmt.Errorf("cannot be read as an output of Barge: %w", err)
	}
	return r, nil
}

func (r *Reader) openTypedFile(format *typedfile.Format, scratchDir string) error {
	table, err := format.Open(r.text, tabular.ReadOptions{
		MaxBytes: math.MaxInt64, MaxRowBytes: tabular.MaxResultRowBytes, Scratch: spool.Options{Directory: scratchDir},
		AllowsSeveralSheets: true,
	})
	if err == nil {
		r.table = table
		r.hasOtherSheets = len(table.ListSheets()) > 1
	}
	return err
}

// mayBeRecords reports whether head, which starts with a JSON object, has a result column at the top level, or ends
// before the columns of an input row do.
func mayBeRecords(head []byte) bool {
	firstLine, _, isWholeLine := bytes.Cut(head, []byte("\n"))
	for name := range gjson.ParseBytes(firstLine).ForEach {
		if strings.HasSuffix(name.Str, "request_hash") {
			return true
		}
	}
	isTruncated := !isWholeLine && !gjson.ValidBytes(firstLine)
	isResultLine := gjson.GetBytes(firstLine, "custom_id").Exists() && gjson.GetBytes(firstLine, "response").Exists()
	return isTruncated && !isResultLine
}

// Close deletes the reader's temporary files.
func (r *Reader) Close() {
	if r.table != nil {
		r.table.Close()
	}
}
