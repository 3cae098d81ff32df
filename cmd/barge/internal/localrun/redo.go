package localrun

import (
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/resultfile"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
)

// positionalID matches the id of a row that has none of its own.
var positionalID = regexp.MustCompile(`^row-\d+([@#]|$)`)

// previousRows describes the rows of the output that --redo reads.
type previousRows struct {
	rowCount         int
	hasPositionalIDs bool
	hasher           *export.InputHasher // nil if the output has none of the prompt's columns
	inputHashes      map[uint64]uint64   // by the hash of the id
}

// read adds the results of reader to index.
func (r *previousRows) read(reader *resultfile.Reader, index *reuse.Index) error {
	var lastID string
	return reader.ForEachEntry(func(entry *resultfile.Entry) error {
		if entry.ID != lastID { // the further choices of a row follow its first
			r.rowCount++
			lastID = entry.ID
		}
		r.hasPositionalIDs = r.hasPositionalIDs || positionalID.MatchString(entry.ID)
		if r.hasher != nil {
			r.inputHashes[xxh3.HashString(entry.ID)] = r.hasher.HashLastRecord()
		}
		return entry.AddTo(index)
	})
}

// hasChanged reports whether the prompt's columns in line differ from those of the previous row with its id.
func (r *previousRows) hasChanged(line rows.Line) bool {
	idHash := xxh3.HashString(gjson.ParseBytes(line.CustomID).Str)
	return r.hasher != nil && r.inputHashes[idHash] != r.hasher.HashSource(line.Source)
}

// applyRedo keeps each result of j.Reuse that is not of one of the kinds in j.Redo, unless its row has changed. It
// matches results by id, since the requests may differ. The parameters replace those of the rows that run again.
func (j *Job) applyRedo(p *plan, scratchDir string) (err error) {
	p.override, err = rows.NewParamsOverride(j.Files.Options.Params, j.Files.Limits)
	if err != nil {
		return err
	}
	index := reuse.NewIndexByID(spool.Options{Directory: scratchDir})
	defer index.Close()
	previous := &previousRows{inputHashes: map[uint64]uint64{}}
	err = openPrevious(j.Reuse, scratchDir, func(reader *resultfile.Reader) error {
		previous.hasher = reader.NewInputHasher(p.Columns, j.Files.Options.UsesColumn)
		return previous.read(reader, index)
	})
	if err != nil {
		return err
	}
	if previous.hasher == nil && previous.hasPositionalIDs && previous.rowCount != p.Rows {
		return exit.Invalidf("--redo matches rows without an id by their position, but %s has %d rows and the input "+
			"has %d; give it the input of that run", j.Reuse, previous.rowCount, p.Rows)
	}
	if err := j.checkLimitKeepsResults(p, index); err != nil {
		return err
	}
	var matchCount, changedCount int
	err = p.takeResults(index, j.describeRows(p), func(request *reuse.Request, found *result.Line) bool {
		matchCount++
		isSameRequest := found.Generation.RequestHash == rows.RequestHash(p.Endpoint, request.Line.Body)
		if !isSameRequest && previous.hasChanged(request.Line) {
			changedCount++
			return false
		}
		return !slices.Contains(j.Redo, found.Generation.Incomplete)
	})
	if err != nil || index.Len() == 0 {
		return err
	}
	return j.checkRedoMatches(matchCount, changedCount)
}

// checkRedoMatches rejects a previous output that is probably of another input. matchCount rows have a result in it,
// and changedCount of those have changed.
func (j *Job) checkRedoMatches(matchCount, changedCount int) error {
	switch {
	case matchCount == 0 && len(j.Files.Options.Schema) > 0:
		return exit.Invalidf("--redo: no result in %s both matches --schema and has the id of a row, so every row would "+
			"run; give it the schema, input, models and samples of that run, or omit --redo", j.Reuse)
	case matchCount == 0:
		return exit.Invalidf("--redo: no result in %s has the id of a row, so every row would run; "+
			"give it the input, models and samples of that run", j.Reuse)
	case 2*changedCount > matchCount:
		return exit.Invalidf("--redo matches rows by their id, or else by their position, but %d of %d differ from those "+
			"in %s; give it the input of that run in its order, or use --reuse without --redo, which matches by request",
			changedCount, matchCount, j.Reuse)
	}
	return nil
}
