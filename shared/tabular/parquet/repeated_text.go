package parquet

import (
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/barge/barge/shared/tabular"
)

// checkRepeatedText rejects a file whose dictionaries expand to more than MaxBytes. It only adds up lengths, so it is
// much faster than reading rows until they pass the limit.
func (r *reader) checkRepeatedText() error {
	bytesLeft := r.options.MaxBytes
	for groupIndex, group := range r.file.RowGroups() {
		metadata := &r.file.Metadata().RowGroups[groupIndex]
		if metadata.NumRows == 0 {
			continue
		}
		if _, err := checkPages(r.content, metadata); err != nil {
			return err
		}
		for index, chunk := range group.ColumnChunks() {
			if chunk.Type().Kind() != parquet.ByteArray || !hasDictionary(&metadata.Columns[index].MetaData) {
				continue
			}
			textBytes, err := sumTextBytes(chunk, metadata.NumRows)
			if err != nil {
				return err
			}
			bytesLeft -= textBytes
			if bytesLeft < 0 {
				return tabular.ErrFileTooLarge
			}
		}
	}
	return nil
}

//nolint:staticcheck // older writers use PlainDictionary
func hasDictionary(chunk *format.ColumnMetaData) bool {
	return slices.Contains(chunk.Encoding, format.RLEDictionary) || slices.Contains(chunk.Encoding, format.PlainDictionary)
}

// sumTextBytes returns the total length of the first maxValues values of chunk.
func sumTextBytes(chunk parquet.ColumnChunk, maxValues int64) (textBytes int64, err error) {
	values := &cursor{source: parquet.NewColumnChunkValueReader(chunk)}
	defer values.close()
	for range maxValues {
		value, err := values.take()
		if err != nil {
			return 0, err
		}
		if !value.IsNull() {
			textBytes += int64(len(value.ByteArray()))
		}
	}
	return textBytes, nil
}
