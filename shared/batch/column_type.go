package batch

// ColumnKind is the kind of a ColumnType. Each constant states how a row's source encodes a value as JSON.
type ColumnKind string

// The kinds of ColumnType. A value of any kind may be null.
const (
	ColumnNull      ColumnKind = ""          // no value is known
	ColumnBool      ColumnKind = "bool"      // true or false
	ColumnInt       ColumnKind = "int"       // a number with all its digits
	ColumnUint      ColumnKind = "uint"      // as ColumnInt
	ColumnFloat     ColumnKind = "float"     // a number, or the string NaN, +Inf or -Inf
	ColumnDecimal   ColumnKind = "decimal"   // a number with Scale fractional digits
	ColumnString    ColumnKind = "string"    // a string
	ColumnBinary    ColumnKind = "binary"    // a string in base64
	ColumnInterval  ColumnKind = "interval"  // as ColumnBinary: the months, days and milliseconds that Parquet stores
	ColumnUUID      ColumnKind = "uuid"      // a string of hexadecimal digits with hyphens
	ColumnDate      ColumnKind = "date"      // a string such as 2006-01-02
	ColumnTime      ColumnKind = "time"      // a string such as 15:04:05.999
	ColumnTimestamp ColumnKind = "timestamp" // a string such as 2006-01-02T15:04:05.999, and Z if IsUTC
	ColumnList      ColumnKind = "list"      // an array; Children is its element
	ColumnMap       ColumnKind = "map"       // an object; Children is its key and its value
	ColumnStruct    ColumnKind = "struct"    // an object; Children is its fields
	ColumnJSON      ColumnKind = "json"      // a string that contains JSON
	ColumnMixed     ColumnKind = "mixed"     // any value, which a typed format stores as text
)

// ColumnType is the type of a table's column, or of a part of a nested value.
type ColumnType struct {
	Kind ColumnKind `json:"kind,omitzero"`
	// Size is the bits of an integer or float, the precision of a decimal, the fixed length of a binary value, or 96
	// for a timestamp that Parquet stores as INT96.
	Size int `json:"size,omitzero"`
	// Scale is the fractional digits of a decimal, or of the seconds of a time or timestamp: 3, 6 or 9.
	Scale    int      `json:"scale,omitzero"`
	IsUTC    bool     `json:"utc,omitzero"`
	Children []Column `json:"children,omitzero"`
	// NumberFormat is the format with which a workbook displays the column's numbers and dates.
	NumberFormat string `json:"number_format,omitzero"`
}

// Column is a name and its type.
type Column struct {
	Name string     `json:"name,omitzero"`
	Type ColumnType `json:"type"`
}

// ColumnTypes has the types that an input declares, by column name. CSV and JSONL declare none.
type ColumnTypes map[string]ColumnType
