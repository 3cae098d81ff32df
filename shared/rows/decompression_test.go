package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/barge/barge/shared/compression"
)

var compressedExtensions = []string{".gz", ".zst"}

func compress(t *testing.T, extension, text string) string {
	var compressed bytes.Buffer
	err := compression.Write(&compressed, extension, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
	if err != nil || compression.FindByContent(compressed.Bytes()) == nil {
		t.Fatalf("%s was not written: %v", extension, err)
	}
	return compressed.String()
}

func TestCompressedInputIsReadAsItsContent(t *testing.T) {
	for _, extension := range compressedExtensions {
		// Concatenated streams are one input.
		input := compress(t, extension, buildBatchLine("a")+"\n") + compress(t, extension, buildBatchLine("b"))
		actual, summary := mustRead(t, input, Input{})
		assertEqual(t, listIDs(actual), "a", "b")
		if summary.Verbatim || summary.Bytes != int64(len(input)) {
			t.Errorf("%s: the summary is %+v", extension, summary)
		}
		_, _, err := readAllRows(compress(t, extension, "text"), Input{Name: "a.jsonl" + extension})
		assertRejected(t, err, 1, CodeInvalidJSON)
	}
}

func TestDamagedCompressedInputIsNeverMisread(t *testing.T) {
	var text strings.Builder
	for index := range 20 {
		fmt.Fprintf(&text, `{"prompt":"Question %d?"}`+"\n", index*7919)
	}
	expected, _ := mustRead(t, text.String(), withModel)
	for _, extension := range compressedExtensions {
		input := compress(t, extension, text.String())
		for index := 4; index < len(input); index++ {
			_, _, err := readAllRows(input[:index], withModel)
			assertRejected(t, err, 0, CodeDamagedFile, "truncated")

			actual, _, err := readAllRows(input[:index]+string([]byte{input[index] ^ 4})+input[index+1:], withModel)
			if err == nil { // a header field that no checksum covers
				assertEqual(t, listPrompts(actual), listPrompts(expected)...)
			} else {
				assertRejected(t, err, 0, CodeDamagedFile)
			}
		}
	}
}

func TestDamageIsReportedInsteadOfTheRowsThatItSpoils(t *testing.T) {
	input := compress(t, ".gz", strings.Repeat(`{"prompt"}`+"\n", 50_000))
	_, _, err := readAllRows(input[:len(input)-8]+"12345678", withModel)
	assertRejected(t, err, 0, CodeDamagedFile, "checksum")
}

func TestDecompressionStopsAtTheLimits(t *testing.T) {
	in := withModel
	in.Limits.FileBytes = 100_000
	for _, extension := range compressedExtensions {
		_, _, err := readAllRows(compress(t, extension, strings.Repeat(`{"prompt":"a"}`+"\n", 10_000)), in)
		assertRejected(t, err, 0, CodeFileTooLarge, "decompresses to more than")
	}
	defer func(original int) { maxBlankLines = original }(maxBlankLines)
	maxBlankLines = 1000
	for _, firstLine := range []string{`{"prompt":"a"}`, "id,prompt"} {
		_, _, err := readAllRows(compress(t, ".zst", firstLine+strings.Repeat("\n", 2000)), withModel)
		assertRejected(t, err, maxBlankLines+2, CodeFileTooLarge, "blank lines")
	}
}

func TestReadErrorOfCompressedInputIsNotDamage(t *testing.T) {
	errRead := errors.New("connection reset")
	input := compress(t, ".gz", buildBatchLine("a"))
	_, err := Read(io.MultiReader(strings.NewReader(input[:30]), iotest.ErrReader(errRead)), Input{}, nil)
	if !errors.Is(err, errRead) {
		t.Errorf("the error is %v", err)
	}
}
