// Package cron computes when a cron expression fires in a time zone.
//
// Clock changes follow classic cron. A schedule that names its hours fires once
// for a time that occurs twice, and at the moment of the change for one that is
// skipped. A schedule for every hour follows real time through both changes.
package cron

import (
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const (
	allHoursMask = 1<<24 - 1
	// February 29 can be eight years away.
	maxSearchYears      = 9
	maxExpressionLength = 500
)

// As in classic cron, a day matches if either restricted day field does.
var parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom).
	WithMaxSearchYears(maxSearchYears)

// Schedule is a parsed expression.
type Schedule struct {
	wallClockSpec *cron.SpecSchedule // takes and returns wall-clock times represented as UTC
	zone          *time.Location
	isHourly      bool
}

// Parse parses five fields and an IANA zone, which defaults to UTC.
func Parse(expression, timezone string) (*Schedule, error) {
	zone, err := LoadZone(timezone)
	if err != nil {
		return nil, err
	}
	isMalformed := len(strings.Fields(expression)) != len(fields) || strings.Contains(expression, "=")
	if isMalformed || len(expression) > maxExpressionLength {
		const format = "cron must have five fields (minute, hour, day of month, month, day of week); got %.60q"
		return nil, fmt.Errorf(format, expression)
	}
	parsed, _ := parser.Parse(expression) // its errors name its own options, and not the field
	if spec, ok := parsed.(*cron.SpecSchedule); ok {
		spec.Location = time.UTC
		s := &Schedule{wallClockSpec: spec, zone: zone, isHourly: spec.Hour&allHoursMask == allHoursMask}
		if !s.Next(time.Now()).IsZero() {
			return s, nil
		}
	}
	if err := checkFields(expression); err != nil {
		return nil, fmt.Errorf("cron %q is not valid: %w", expression, err)
	}
	return nil, fmt.Errorf("cron %q never fires: no month that it names has such a day", expression)
}

// Timezone returns the IANA name of the schedule's zone.
func (s *Schedule) Timezone() string { return s.zone.String() }

// Next returns the first tick after a time, in UTC, or zero if there is none.
// It searches one interval of constant UTC offset at a time.
func (s *Schedule) Next(after time.Time) time.Time {
	for position := after.In(s.zone); position.Year() <= after.Year()+maxSearchYears; {
		start, end := position.ZoneBounds()
		if !end.IsZero() && !end.After(position) { // Go's bounds can stall on December 31 of a far leap year
			end = position.Add(24 * time.Hour)
		}
		offset := getUTCOffset(position)
		from := start.Add(-time.Second)
		if backwardShift := getUTCOffset(from) - offset; !s.isHourly && backwardShift > 0 {
			from = from.Add(backwardShift)
		}
		if from.Before(after) {
			from = after
		}
		wallTime := s.wallClockSpec.Next(from.UTC().Add(offset))
		tick := wallTime.Add(-offset)
		switch {
		case wallTime.IsZero():
			return wallTime
		case end.IsZero() || tick.Before(end):
			return tick
		case !s.isHourly && tick.Before(end.Add(getUTCOffset(end)-offset)):
			return end.UTC()
		}
		position = end
	}
	return time.Time{}
}

func getUTCOffset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
