package xlsx

import (
	"archive/zip"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	schemaURL         = "http://schemas.openxmlformats.org/"
	mainNamespace     = schemaURL + "spreadsheetml/2006/main"
	relationshipTypes = schemaURL + "officeDocument/2006/relationships"
	contentTypePrefix = "application/vnd.openxmlformats-officedocument.spreadsheetml."

	// sheetStart takes the number of columns. It freezes the header, and makes the columns wide enough for a timestamp.
	sheetStart = xml.Header + `<worksheet xmlns="` + mainNamespace + `"><sheetViews><sheetView workbookViewId="0">` +
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>` +
		`<cols><col min="1" max="%d" width="20" customWidth="1"/></cols><sheetData>`
	sheetEnd = `</sheetData></worksheet>`

	relationshipsFormat = `<Relationships xmlns="` + schemaURL + `package/2006/relationships">%s</Relationships>`
	relationshipFormat  = `<Relationship Id="rId%d" Type="` + relationshipTypes + `/%s" Target="%s"/>`
	overrideFormat      = `<Override PartName="/xl/%s" ContentType="` + contentTypePrefix + `%s+xml"/>`
	contentTypesFormat  = `<Types xmlns="` + schemaURL + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="application/xml"/>%s</Types>`
	workbookFormat = `<workbook xmlns="` + mainNamespace + `" xmlns:r="` + relationshipTypes + `">` +
		`<bookViews><workbookView/></bookViews><sheets>%s</sheets></workbook>`
	stylesFormat = `<styleSheet xmlns="` + mainNamespace + `"><numFmts count="%d">%s</numFmts>` +
		`<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>` +
		`<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill>` +
		`<fill><patternFill patternType="gray125"/></fill></fills><borders count="1"><border/></borders>` +
		`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>` +
		`<cellXfs count="%d">%s</cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`
	styleFormat = `<xf numFmtId="%d" fontId="%d" fillId="0" borderId="0" xfId="0" %s/>`

	firstCustomFormatID = 164
)

// The indexes of the cell styles. Those of the number formats follow.
const (
	defaultStyle = iota
	headerStyle
	quotedStyle // its text stays text when a user edits the cell
	firstFormatStyle
)

// styleList has the codes of the number formats that cells use.
type styleList []string

// findIndex returns the style that has the number format code, and adds it if it is new.
func (s *styleList) findIndex(code string) int {
	if code == "" {
		return defaultStyle
	}
	if !slices.Contains(*s, code) {
		*s = append(*s, code)
	}
	return firstFormatStyle + slices.Index(*s, code)
}

func (s styleList) encode() string {
	var formats, styles strings.Builder
	fmt.Fprintf(&styles, styleFormat, 0, 0, "")
	fmt.Fprintf(&styles, styleFormat, 0, 1, `applyFont="1" quotePrefix="1"`)
	fmt.Fprintf(&styles, styleFormat, 0, 0, `quotePrefix="1"`)
	for index, code := range s {
		fmt.Fprintf(&formats, `<numFmt numFmtId="%d" formatCode="%s"/>`, firstCustomFormatID+index, appendEscaped(nil, code))
		fmt.Fprintf(&styles, styleFormat, firstCustomFormatID+index, 0, `applyNumberFormat="1"`)
	}
	return fmt.Sprintf(stylesFormat, len(s), &formats, firstFormatStyle+len(s), &styles)
}

// writeMetadata writes every part of a workbook except its sheets.
func writeMetadata(archive *zip.Writer, sheetNames []string, styles styleList) error {
	var sheets, relationships, overrides strings.Builder
	for index, name := range sheetNames {
		number := index + 1
		target := fmt.Sprintf("worksheets/sheet%d.xml", number)
		fmt.Fprintf(&sheets, `<sheet name="%s" sheetId="%d" r:id="rId%[2]d"/>`, name, number)
		fmt.Fprintf(&relationships, relationshipFormat, number, "worksheet", target)
		fmt.Fprintf(&overrides, overrideFormat, target, "worksheet")
	}
	fmt.Fprintf(&relationships, relationshipFormat, len(sheetNames)+1, "styles", "styles.xml")
	fmt.Fprintf(&overrides, overrideFormat, "styles.xml", "styles")
	fmt.Fprintf(&overrides, overrideFormat, "workbook.xml", "sheet.main")
	rootRelationship := fmt.Sprintf(relationshipFormat, 1, "officeDocument", workbookPath)
	for _, part := range []struct{ path, content string }{
		{path: "[Content_Types].xml", content: fmt.Sprintf(contentTypesFormat, &overrides)},
		{path: "_rels/.rels", content: fmt.Sprintf(relationshipsFormat, rootRelationship)},
		{path: workbookPath, content: fmt.Sprintf(workbookFormat, &sheets)},
		{path: relationshipsPath, content: fmt.Sprintf(relationshipsFormat, &relationships)},
		{path: "xl/styles.xml", content: styles.encode()},
	} {
		out, err := archive.Create(part.path)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(out, xml.Header+part.content); err != nil {
			return err
		}
	}
	return nil
}
