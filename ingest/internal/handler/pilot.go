package handler

import (
	"io"
	"slices"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/pilot"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
)

func checkPilot(fields *api.BatchFields) error {
	switch {
	case fields.Pilot < 0:
		return api.BadParam("pilot", "pilot must be a positive number of rows; got %d.", fields.Pilot)
	case fields.Pilot > 0 && fields.Cron != "":
		return api.BadParam("pilot", "Give either pilot or cron, not both.")
	}
	return nil
}

// readSample is readRows for a pilot: it validates every row, and keeps a sample of them.
func (d *draft) readSample(source io.Reader, input rows.Input) error {
	allLines := spool.New(d.spoolOptions)
	defer allLines.Close()
	summary, err := rows.Read(source, input, func(row rows.Row) error { return allLines.WriteLine(row.JSON) })
	if err != nil {
		return err
	}
	endpoint, err := summary.ResolveEndpoint(input.Options.Endpoint)
	if err != nil {
		return err
	}
	sample, err := pilot.Draw(pilot.Input{
		Config: d.config, Endpoint: endpoint, Dedupe: d.record.Dedupe, ForEachLine: allLines.ForEachLine,
		VariantCount: input.Options.CountVariants(),
	}, d.pilotRowCount)
	if err != nil {
		return err
	}
	row := uint(0)
	err = allLines.ForEachLine(func(line []byte) error {
		row++
		if !sample.Rows.Test(row) {
			return nil
		}
		return d.addLine(line)
	})
	if err != nil {
		return err
	}
	d.record.Pilot = &sample.Pilot
	summary.Rows = d.record.Total
	for index, model := range d.record.Models { // an error must name the line of the input, not of the sample
		d.record.Models[index].FirstLine = summary.Models[slices.IndexFunc(summary.Models, hasName(model.Name))].FirstLine
	}
	summary.Models = d.record.Models
	return d.setInput(d.lines.Seal(), summary, input.Options.Endpoint)
}
