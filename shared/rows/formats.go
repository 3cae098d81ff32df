package rows

import (
	"bytes"
	"github.com/barge/barge/shared/tabular/typedfile"
	"path"
	"regexp"
	"strings"
)

// fileFormat is one of the formats that FormatAuto detects.
type fileFormat struct {
	// matches reports whether a file with this name, whose content starts with head, has the format.
	matches func(name string, head []byte) bool
	// read reads p.text and calls p.finishRow for each row, until that returns false. A format with named
	// columns loads each row into p.row, adds it to p.columns and calls p.convertDataRow, which applies the options.
	read func(p *parser)
}

// fileFormats are the text formats. They are tried in order, and the last matches every file. Package typedfile has
// the binary formats.
var fileFormats = []fileFormat{
	{matches: isJSONArray, read: (*parser).readJSONArray},
	{matches: isResultLines, read: (*parser).readResultLines},
	{matches: isJSONL, read: (*parser).readJSONL},
	{matches: func(string, []byte) bool { return true }, read: (*parser).readDelimited},
}

// readRows selects the reader for the format of the input, and runs it.
func (p *parser) readRows() {
	if p.Format != FormatAuto {
		p.readJSONL()
		return
	}
	typedFormat := typedfile.Detect(p.Name, p.text.head)
	if p.Options.Sheet != "" && typedFormat != typedfile.XLSX {
		p.reject(
			0,
			newFatalFault(CodeInvalidOption, "sheet is %s, but the input is not a workbook", quoteText(p.Options.Sheet)),
		)
		return
	}
	if typedFormat != nil {
		p.readTypedFile(typedFormat)
		return
	}
	if f := checkFileType(p.Name, p.text.head); f != nil {
		p.reject(0, f)
		return
	}
	for _, format := range fileFormats {
		if format.matches(p.Name, p.text.head) {
			format.read(p)
			return
		}
	}
}

const (
	saveAsXLSXRemedy = `save it as .xlsx without a password, or as "CSV UTF-8"`
	exportRemedy     = "export it as Parquet, JSONL or CSV"
	unpackRemedy     = "unpack it and use the file inside"
)

// signatures are the magic numbers of unsupported file formats that users commonly submit.
var signatures = []struct{ magic, description, remedy string }{
	{magic: "PK\x03\x04", description: "a ZIP archive", remedy: unpackRemedy},
	{magic: "PK\x05\x06", description: "a ZIP archive", remedy: unpackRemedy},
	{magic: "\xd0\xcf\x11\xe0", description: "an Excel workbook (.xls) or another Office file", remedy: saveAsXLSXRemedy},
	{magic: "\x1f\x8b", description: "a gzip archive", remedy: unpackRemedy},
	{magic: "\x28\xb5\x2f\xfd", description: "a Zstandard archive", remedy: unpackRemedy},
	{magic: "\xfd7zXZ\x00", description: "an xz archive", remedy: unpackRemedy},
	{magic: "7z\xbc\xaf", description: "a 7-Zip archive", remedy: unpackRemedy},
	{magic: "Rar!\x1a", description: "a RAR archive", remedy: unpackRemedy},
	{magic: "BZh91AY&SY", description: "a bzip2 archive", remedy: unpackRemedy},
	{magic: "PARE\x1c", description: "an encrypted Parquet file", remedy: "write it without encryption"},
	{magic: "ARROW1\x00", description: "an Arrow or Feather file", remedy: exportRemedy},
	{magic: "\xff\xff\xff\xff", description: "an Arrow stream", remedy: exportRemedy},
	{magic: "Obj\x01", description: "an Avro file", remedy: exportRemedy},
	{magic: "SQLite format 3\x00", description: "an SQLite database", remedy: exportRemedy},
	{magic: "\x80\x04\x95", description: "a Python pickle", remedy: exportRemedy},
	{magic: "\x80\x05\x95", description: "a Python pickle", remedy: exportRemedy},
	{magic: `{\rtf`, description: "a rich text (RTF) document", remedy: "save it as plain text"},
}

var (
	// A prompt may begin with a brace too: "{name} says".
	objectStart = regexp.MustCompile(`^\{\s*(["'}]|\w+\s*:|$)`)
	batchBody   = regexp.MustCompile(`[^"]"body"\s*:\s*\{.*"model"\s*:`)
)

// checkFileType rejects a file that is in a known unsupported format, and names that format.
func checkFileType(name string, head []byte) *fault {
	for _, s := range signatures {
		if !bytes.HasPrefix(head, []byte(s.magic)) {
			continue
		}
		if s.magic[0] == 'P' &&
			(bytes.Contains(head, []byte("opendocument.spreadsheet")) ||
				hasExtension(name, ".xlsb", ".ods", ".numbers")) {
			s.description = "a spreadsheet in another format than .xlsx"
			s.remedy = saveAsXLSXRemedy
		}
		return newFatalFault(CodeUnsupportedFile, "this is %s; %s", s.description, s.remedy)
	}
	if media := findMediaType(head); media != nil {
		return newFatalFault(CodeUnsupportedFile, "this is %s; for one row per file, add --each-file", media.description)
	}
	const tarMagicOffset = 257
	if len(head) > tarMagicOffset && head[tarMagicOffset-1] == 0 &&
		bytes.HasPrefix(head[tarMagicOffset:], []byte("ustar")) {
		return newFatalFault(CodeUnsupportedFile, "this is a tar archive; %s", unpackRemedy)
	}
	return nil
}

// isJSONL also returns true for JSONL whose first line is invalid, so that such a file is rejected rather than
// sent as a list of prompts.
func isJSONL(name string, head []byte) bool {
	head = trimSpace(head)
	if hasExtension(name, ".jsonl", ".ndjson", ".json") || bytes.HasPrefix(head, []byte(`{"`)) || objectStart.Match(head) {
		return true
	}
	first, _, _ := bytes.Cut(head, []byte("\n"))
	return isBatchLineFragment(first)
}

// isJSONRow reports whether line, from a text file, is a JSON object or part of a batch line.
func isJSONRow(line []byte, maxDepth int) bool {
	line = trimSpace(line)
	return isObject(line) && checkObject(line, maxDepth) == nil || isBatchLineFragment(line)
}

func isBatchLineFragment(line []byte) bool {
	return bytes.Contains(line, []byte(`"body"`)) && batchBody.Match(line)
}

func hasExtension(name string, extensions ...string) bool {
	for _, extension := range extensions {
		if strings.EqualFold(path.Ext(name), extension) {
			return true
		}
	}
	return false
}
