package resultfile

import (
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/bits-and-blooms/bitset"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/tabular"
)

var errDataLoss = errors.New("the new file lacks data of the old file")

// Supersedes reports whether newFile, an output for the endpoint url, can
// replace oldFile with no loss. It is false if either cannot be read as an
// output. It takes 8 bytes of memory for each line of oldFile.
//
// Each finished response of oldFile must be in newFile as many times, under any
// id and in any order. A response that failed a check is superseded by any
// result of its request, and a failure without a response by anything.
func Supersedes(url string, newFile, oldFile io.Reader, scratchDir string) bool {
	newOutput, err := NewReader(newFile, scratchDir)
	if err != nil {
		return false
	}
	defer newOutput.Close()
	oldOutput, err := NewReader(oldFile, scratchDir)
	if err != nil {
		return false
	}
	defer oldOutput.Close()
	return !oldOutput.hasOtherSheets && hasAllResults(url, newOutput, oldOutput) && !dropsColumn(newOutput, oldOutput)
}

func hasAllResults(url string, newOutput, oldOutput *Reader) bool {
	var missing multiset
	err := oldOutput.ForEachEntry(func(entry *Entry) error {
		switch {
		case entry.hasForeignMember:
			return errDataLoss
		case !entry.hasResponse:
		case !entry.isFinished(url):
			missing.add(xxh3.HashString(entry.RequestHash))
		case oldOutput.IsTable():
			missing.add(entry.hashSample(entry.Record.Sample))
		case newOutput.IsTable(): // which has only a part of each body
			return errDataLoss
		default:
			missing.add(entry.hashBody())
		}
		return nil
	})
	if err != nil || len(missing.hashes) == 0 {
		return err == nil
	}
	slices.Sort(missing.hashes)
	err = newOutput.ForEachEntry(func(entry *Entry) error {
		if !oldOutput.IsTable() {
			missing.remove(xxh3.HashString(entry.RequestHash))
			missing.remove(entry.hashBody())
			return nil
		}
		for _, sample := range entry.extractSamples(url) {
			missing.remove(xxh3.HashString(entry.RequestHash))
			missing.remove(entry.hashSample(sample))
		}
		return nil
	})
	return err == nil && missing.isEmpty()
}

// dropsColumn reports whether a table lacks a column of the table that it replaces,
// such as the user's annotations or the results of an earlier step. oldOutput must have been read to its end.
func dropsColumn(newOutput, oldOutput *Reader) bool {
	if !newOutput.IsTable() || !oldOutput.IsTable() {
		return false
	}
	newNames := tabular.ListNames(newOutput.table.Columns())
	return slices.ContainsFunc(oldOutput.table.Columns(), func(column tabular.Column) bool {
		return !slices.Contains(newNames, column.Name)
	})
}

func (e *Entry) isFinished(url string) bool {
	body := []byte(e.Body.Raw)
	if e.Record != nil {
		body = protocol.BuildResponse(url, []protocol.Sample{e.Record.Sample})
	}
	_, err := protocol.Inspect(url, body)
	return e.Succeeded && err == nil
}

func (e *Entry) extractSamples(url string) []protocol.Sample {
	if e.Record != nil {
		return []protocol.Sample{e.Record.Sample}
	}
	return protocol.ExtractSamples(url, e.Body)
}

func (e *Entry) hashBody() uint64 { return e.hashResult(e.Body.Raw) }

func (e *Entry) hashSample(sample protocol.Sample) uint64 {
	return e.hashResult(sample.Text, sample.FinishReason, sample.Extra)
}

// hashResult identifies the entry's request and route together with the parts of a response.
func (e *Entry) hashResult(parts ...string) uint64 {
	hash := xxh3.HashString(e.RequestHash)
	for _, part := range append(parts, e.RouteHash) {
		hash = xxh3.HashStringSeed(part, hash)
	}
	return hash
}

// multiset holds hashes. Sort them between the last add and the first remove.
type multiset struct {
	hashes    []uint64
	isRemoved bitset.BitSet // by index; among equal hashes, the removed ones come first
}

func (m *multiset) add(hash uint64) { m.hashes = append(m.hashes, hash) }

// remove removes one occurrence of hash, if there is one.
func (m *multiset) remove(hash uint64) {
	index := sort.Search(len(m.hashes), func(i int) bool {
		return m.hashes[i] > hash || m.hashes[i] == hash && !m.isRemoved.Test(uint(i))
	})
	if index < len(m.hashes) && m.hashes[index] == hash {
		m.isRemoved.Set(uint(index))
	}
}

func (m *multiset) isEmpty() bool { return m.isRemoved.Count() == uint(len(m.hashes)) }
