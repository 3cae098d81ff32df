package parquet

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/barge/barge/shared/tabular"
)

const (
	// maxOpenPageBytes bounds the decoded pages that are in memory at once. DuckDB writes pages of up to 100 MB.
	maxOpenPageBytes = 1 << 30
	// decodedValueBytes estimates the memory for a value that run-length encoding stores in no bytes.
	decodedValueBytes = 8
	maxSchemaFields   = 20_000
	pageHeaderBytes   = 1 << 10 // a typical upper bound
)

// checkFooter rejects a file whose footer shows that it exceeds the limits.
func checkFooter(metadata *format.FileMetaData, options tabular.ReadOptions) error {
	if len(metadata.Schema) > maxSchemaFields {
		return tabular.Unsupportedf("the Parquet schema has more than %d fields", maxSchemaFields)
	}
	var rowCount int64
	for index := range metadata.RowGroups {
		group := &metadata.RowGroups[index]
		if group.NumRows < 0 || group.NumRows > metadata.NumRows-rowCount {
			return fmt.Errorf("row group %d has %d rows, and the file has %d", index+1, group.NumRows, metadata.NumRows)
		}
		rowCount += group.NumRows
	}
	if rowCount != metadata.NumRows {
		return fmt.Errorf("the row groups have %d rows, and the file has %d", rowCount, metadata.NumRows)
	}
	if options.MaxRows > 0 && rowCount > int64(options.MaxRows) {
		return tabular.ErrTooManyRows
	}
	return nil
}

// checkPages returns the decompressed size of group. It reads the page headers, because the decoder allocates what
// they state.
func checkPages(content *io.SectionReader, group *format.RowGroup) (totalBytes int64, err error) {
	var openBytes int64
	for index := range group.Columns {
		chunk := &group.Columns[index].MetaData
		start := chunk.DataPageOffset
		if chunk.DictionaryPageOffset > 0 {
			start = chunk.DictionaryPageOffset
		}
		if start < 0 || chunk.TotalCompressedSize < 0 || chunk.TotalCompressedSize > content.Size()-start {
			return 0, errors.New("a column chunk is outside the file")
		}
		size, err := measureChunk(io.NewSectionReader(content, start, chunk.TotalCompressedSize))
		if err != nil {
			return 0, err
		}
		totalBytes += size.totalBytes
		openBytes += size.dictionaryBytes + size.maxPageBytes
	}
	if openBytes > maxOpenPageBytes {
		return 0, tabular.Unsupportedf("its pages need %s of memory, and the limit is %s; write smaller row groups",
			humanize.IBytes(uint64(openBytes)), humanize.IBytes(maxOpenPageBytes))
	}
	return totalBytes, nil
}

type chunkSize struct{ totalBytes, dictionaryBytes, maxPageBytes int64 }

func measureChunk(chunk *io.SectionReader) (size chunkSize, err error) {
	buffered := bufio.NewReaderSize(nil, pageHeaderBytes)
	for offset := int64(0); offset < chunk.Size(); {
		buffered.Reset(io.NewSectionReader(chunk, offset, chunk.Size()-offset))
		protocol := new(thrift.CompactProtocol).NewReader(buffered)
		var header format.PageHeader
		if err := thrift.NewDecoder(protocol).Decode(&header); err != nil {
			return size, fmt.Errorf("decode a page header: %w", err)
		}
		offset += int64(protocol.BytesRead()) + int64(header.CompressedPageSize)
		if header.CompressedPageSize < 0 || header.UncompressedPageSize < 0 || offset > chunk.Size() {
			return size, errors.New("a page is outside its column chunk")
		}
		valueCount := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues,
			header.DictionaryPageHeader.V.NumValues)
		pageBytes := max(int64(header.UncompressedPageSize), int64(valueCount)*decodedValueBytes)
		size.totalBytes += int64(header.UncompressedPageSize)
		if header.Type == format.DictionaryPage {
			size.dictionaryBytes += pageBytes
		} else {
			size.maxPageBytes = max(size.maxPageBytes, pageBytes)
		}
	}
	return size, nil
}
