// Package localrun is `barge run`: it starts Barge inside this process, runs one batch through the operations of
// package api, and writes the output.
//
// Every step is idempotent. A hash of the rows and their routes names the state directory, which holds at most one
// batch and its chain of retries. It is removed only after the output is on disk.
package localrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/input"
	"github.com/barge/barge/cmd/barge/internal/output"
	"github.com/barge/barge/cmd/barge/internal/progress"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/internal/process"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/export"
)

// Job is one `barge run` command.
type Job struct {
	Files  input.Files
	Config *config.Config
	Output *output.Target
	Format *export.Format
	Reuse  string // a previous output, or empty
	// Redo has the kinds of incomplete results in Reuse that run again. The others are kept, even of a changed request.
	Redo           []batch.IncompleteKind
	Pilot          int            // unless 0, only a sample of this many rows runs
	Summary        *output.Target // nil for none
	Dedupe         batch.Dedupe
	DataDir        string   // empty for the user's cache directory
	MaxConcurrency int      // 0 keeps each upstream's max_concurrency
	BudgetUSD      *float64 // nil is no budget
	Log            *slog.Logger
}

var errInterrupted = errors.New("interrupted")

// Run runs the job until it ends or is interrupted. It returns exit.ErrDeadLetters if
// the output is written but holds failures.
func (j *Job) Run(ctx context.Context) error {
	startedAt := time.Now()
	root, err := createStateRoot(j.DataDir)
	if err != nil {
		return err
	}
	p, err := j.buildPlan(root)
	if err != nil {
		return err
	}
	defer p.close()
	state, err := lockState(root, p.runID)
	if err != nil {
		return err
	}
	defer state.unlock()

	// A closed pipe must fail the write, and not end the process with calls in flight.
	signal.Ignore(syscall.SIGPIPE)
	runSummary := summary{plan: p, outputPath: j.Output.Path}
	if p.pendingRowCount == 0 {
		err = j.writeOutput(p, state, func(func(export.Line, error) bool) {})
	} else {
		warnOfUnfinishedPilots(os.Stderr, p, state)
		err = j.runPending(ctx, p, state, &runSummary)
	}
	if err != nil && !errors.Is(err, errBudgetReached) {
		return err
	}
	runTotals := runSummary.sumTotals(time.Since(startedAt))
	if err := errors.Join(err, j.writeSummary(runTotals)); err != nil {
		j.warnOfExceededBudget(os.Stderr, runTotals)
		return err
	}
	state.markDelivered(p.selectionID)
	runSummary.print(os.Stderr, runTotals, state.path)
	j.warnOfExceededBudget(os.Stderr, runTotals)
	if runSummary.countFailed() > 0 {
		return exit.ErrDeadLetters
	}
	isDataLeft, err := state.removeDelivered()
	if j.Pilot == 0 {
		err = errors.Join(err, removeFiles(p.pilotPaths))
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "The run's state could not be removed: %v\n", err)
	} else if isDataLeft {
		fmt.Fprintf(os.Stderr, "An unfinished run of these rows with another --reuse or --pilot is kept in %s. "+
			"Its command resumes it.\n", terminal.EscapeLine(state.path))
	}
	return nil
}

func (j *Job) runPending(ctx context.Context, p *plan, state *runState, runSummary *summary) error {
	ctx = exit.WithInterrupt(ctx)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	options := process.Options{Config: j.buildServerConfig(), DataDir: state.dataDir(p.selectionID), Log: j.Log}
	server, err := process.Start(ctx, options)
	if err != nil {
		return err
	}
	display := progress.New(os.Stderr)
	env := server.Env()
	s := &session{
		job: j, plan: p, display: display,
		store: env.Store, rpc: env.RPC, results: env.Results, membership: env.Membership, serverDone: server.Done(),
	}
	err = s.run(ctx, state)
	display.Clear()
	runSummary.chain = s.chain
	switch {
	case err == nil:
		err = s.writeFinalOutput(ctx, state, runSummary)
	case ctx.Err() != nil:
		err = errInterrupted
		display.PrintMessage("Stopping once the calls in flight have finished. Press Ctrl-C again to abort them.")
	case len(s.chain) > 0:
		s.savePartialResults(ctx, state)
		if s.chain.last().InFlight > 0 {
			display.PrintMessage("Stopping once the calls in flight have finished. Press Ctrl-C twice to abort them.")
		}
	}
	// If the server failed, its error is the root cause.
	if failure := server.Close(); err != nil && failure != nil {
		err = failure
	}
	if err != nil && len(s.chain) > 0 {
		return fmt.Errorf("%w. Finished rows are kept in %s: run the command again to resume", clauseError{err}, state.path)
	}
	return err
}

// clauseError removes an error's final period, so that a sentence can follow it.
type clauseError struct{ error }

func (e clauseError) Unwrap() error { return e.error }
func (e clauseError) Error() string { return strings.TrimRight(e.error.Error(), ". ") }

// buildServerConfig copies the settings that running rows needs. It omits keys, webhooks and retention.
func (j *Job) buildServerConfig() *config.Config {
	cfg := config.Default()
	cfg.Models = j.Config.Models
	cfg.Limits = j.Config.Limits
	cfg.Execution = j.Config.Execution
	cfg.Telemetry = j.Config.Telemetry
	for name, upstream := range j.Config.Upstreams {
		cfg.Upstreams[name] = new(*upstream)
		cfg.Upstreams[name].MaxConcurrency = cmp.Or(j.MaxConcurrency, upstream.MaxConcurrency)
	}
	cfg.Workspaces[caller.Workspace] = &config.Workspace{Name: caller.Workspace, BudgetUSD: j.BudgetUSD}
	return cfg
}
