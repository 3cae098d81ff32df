package xlsx

import (
	"archive/zip"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/barge/barge/shared/tabular"
)

const (
	workbookPath      = "xl/workbook.xml"
	relationshipsPath = "xl/_rels/workbook.xml.rels"
	// maxMetadataBytes bounds each part that is decoded whole.
	maxMetadataBytes = 32 << 20
)

// workbook is an open archive, and what its sheets share.
type workbook struct {
	options   tabular.ReadOptions
	parts     map[string]*zip.File // by path in lower case
	sheets    []sheetEntry         // in the order of their tabs
	is1904    bool                 // day 0 is 1904-01-01
	formats   []numberFormat       // by style index
	strings   *stringStore
	overflows *overflowStore
}

type sheetEntry struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
	path  string
}

type workbookPart struct {
	Properties struct {
		Is1904 bool `xml:"date1904,attr"`
	} `xml:"workbookPr"`
	Sheets []sheetEntry `xml:"sheets>sheet"`
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

func (b *workbook) load(content *io.SectionReader) error {
	if err := b.indexParts(content); err != nil {
		return err
	}
	var part workbookPart
	var relationships struct {
		Items []relationship `xml:"Relationship"`
	}
	if err := cmp.Or(b.decodePart(workbookPath, &part), b.decodePart(relationshipsPath, &relationships)); err != nil {
		return err
	}
	b.is1904 = part.Properties.Is1904
	sheetPaths := map[string]string{} // by id; chart sheets have none
	isLoaded := map[string]bool{}
	for _, item := range relationships.Items {
		key := strings.ToLower(item.resolvePath())
		if isLoaded[key] { // or a small file could have one part decompressed many times
			continue
		}
		isLoaded[key] = true
		var err error
		switch path.Base(item.Type) {
		case "worksheet":
			sheetPaths[item.ID] = item.resolvePath()
		case "styles":
			err = b.loadFormats(item.resolvePath())
		case "sharedStrings":
			err = b.loadSharedStrings(item.resolvePath())
		}
		if err != nil {
			return err
		}
	}
	for _, sheet := range part.Sheets {
		sheet.path = sheetPaths[sheet.ID]
		delete(sheetPaths, sheet.ID)
		if sheet.path != "" {
			b.sheets = append(b.sheets, sheet)
		}
	}
	return b.loadOverflows()
}

func (r relationship) resolvePath() string {
	if absolute, isAbsolute := strings.CutPrefix(r.Target, "/"); isAbsolute {
		return absolute
	}
	return path.Join(path.Dir(workbookPath), r.Target)
}

func (b *workbook) indexParts(content *io.SectionReader) error {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return err
	}
	b.parts = map[string]*zip.File{}
	bytesLeft := uint64(b.options.MaxBytes)
	for _, file := range archive.File {
		if file.UncompressedSize64 > bytesLeft { // package zip fails a part that exceeds its stated size
			return tabular.ErrFileTooLarge
		}
		bytesLeft -= file.UncompressedSize64
		b.parts[strings.ToLower(file.Name)] = file
	}
	if b.parts["xl/workbook.bin"] != nil {
		return tabular.Unsupportedf("this is a binary workbook (.xlsb); save it as .xlsx")
	}
	return nil
}

func (b *workbook) openPart(partPath string) (io.ReadCloser, error) {
	file := b.parts[strings.ToLower(partPath)]
	if file == nil {
		return nil, fmt.Errorf("it lacks the part %.80q", partPath)
	}
	return file.Open()
}

func (b *workbook) decodePart(partPath string, target any) error {
	part, err := b.openPart(partPath)
	if err != nil {
		return err
	}
	defer part.Close()
	if b.parts[strings.ToLower(partPath)].UncompressedSize64 > maxMetadataBytes {
		return tabular.Unsupportedf("the part %.80q of the workbook is larger than %d MiB", partPath, maxMetadataBytes>>20)
	}
	if err := xml.NewDecoder(part).Decode(target); err != nil {
		return fmt.Errorf("%s: %w", partPath, err)
	}
	return nil
}

// listDataSheets returns the visible sheets that have a value.
func (b *workbook) listDataSheets() (sheets []sheetEntry, err error) {
	for _, sheet := range b.sheets {
		if sheet.Name == overflowSheetName || sheet.State == "hidden" || sheet.State == "veryHidden" {
			continue
		}
		err := b.visitRows(sheet, func(sheetRow) error {
			sheets = append(sheets, sheet)
			return io.EOF
		})
		if err != nil {
			return nil, err
		}
	}
	return sheets, nil
}

// selectSheet returns the sheet that the options name, or else the only one of dataSheets.
func (b *workbook) selectSheet(dataSheets []sheetEntry) (sheetEntry, error) {
	const remedy = "choose one with --sheet NAME (in the API: sheet)"
	name := b.options.Sheet
	index := slices.IndexFunc(b.sheets, func(sheet sheetEntry) bool { return strings.EqualFold(sheet.Name, name) })
	switch {
	case name != "" && index >= 0:
		return b.sheets[index], nil
	case name != "":
		return sheetEntry{}, tabular.Unsupportedf("the workbook has no sheet %.80q; its sheets are %s", name,
			quoteSheetNames(b.sheets))
	case len(dataSheets) == 0:
		return sheetEntry{}, tabular.Unsupportedf("the workbook is empty: no visible sheet has a value; its sheets are %s",
			quoteSheetNames(b.sheets))
	case len(dataSheets) > 1 && !b.options.AllowsSeveralSheets:
		return sheetEntry{}, tabular.Unsupportedf("the workbook has several sheets of data: %s; "+remedy,
			quoteSheetNames(dataSheets))
	}
	resultIndex := slices.IndexFunc(dataSheets, func(sheet sheetEntry) bool { return sheet.Name == resultSheetName })
	return dataSheets[max(resultIndex, 0)], nil
}

func quoteSheetNames(sheets []sheetEntry) string {
	const maxNames = 30
	var names []string
	for _, sheet := range sheets[:min(len(sheets), maxNames)] {
		names = append(names, fmt.Sprintf("%.80q", sheet.Name))
	}
	if len(sheets) > maxNames {
		names = append(names, fmt.Sprintf("and %d more", len(sheets)-maxNames))
	}
	return strings.Join(names, ", ")
}
