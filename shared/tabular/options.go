package tabular

import (
	"errors"
	"fmt"

	"github.com/barge/barge/shared/spool"
)

// MaxResultRowBytes bounds a row of a table that Barge wrote: its input and its response.
const MaxResultRowBytes = 256 << 20

// ReadOptions configure a Reader.
type ReadOptions struct {
	MaxRows     int   // 0 disables the checks of the whole file that precede the first row
	MaxBytes    int64 // of the decompressed content
	MaxRowBytes int64
	Scratch     spool.Options

	// The options below apply to a workbook.

	Sheet string // "" selects the only visible sheet that has data
	// AllowsSeveralSheets makes an empty Sheet select one of several sheets: that of the results, or the first.
	AllowsSeveralSheets bool
	NoHeader            bool
	// UsedColumns identify the header among the first rows. Their formulas must have stored values.
	UsedColumns []string
}

// The errors of a Reader whose file exceeds a limit in ReadOptions.
var (
	ErrTooManyRows  = errors.New("the file has too many rows")
	ErrFileTooLarge = errors.New("the decompressed file is too large")
	ErrRowTooLarge  = errors.New("a row is too large")
)

// UnsupportedError is the error of a file that is not damaged, but that a Reader cannot read with its options or a
// Writer cannot write. Its message has the remedy.
type UnsupportedError struct{ message string }

// Unsupportedf returns an *UnsupportedError.
func Unsupportedf(format string, args ...any) error {
	return &UnsupportedError{message: fmt.Sprintf(format, args...)}
}

func (e *UnsupportedError) Error() string { return e.message }
