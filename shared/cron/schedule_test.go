package cron_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/cron"
)

func TestNextReturnsTicksAcrossClockChanges(t *testing.T) {
	for name, c := range map[string]struct {
		cron, zone, after string
		expected          []string
	}{
		"a zone's morning": {
			cron: "0 9 * * *", zone: "Asia/Kathmandu", after: "2027-01-02T00:00",
			expected: []string{"2027-01-02T03:15", "2027-01-03T03:15"},
		},
		"a skipped time runs at the change": {
			cron: "30 2 * * *", zone: "America/New_York", after: "2027-03-13T00:00",
			expected: []string{"2027-03-13T07:30", "2027-03-14T07:00", "2027-03-15T06:30"},
		},
		"skipped times run once together": {
			cron: "15,45 2,3 * * *", zone: "America/New_York", after: "2027-03-14T00:00",
			expected: []string{"2027-03-14T07:00", "2027-03-14T07:15", "2027-03-14T07:45"},
		},
		"a repeated time runs once": {
			cron: "30 1 * * *", zone: "America/New_York", after: "2027-11-06T00:00",
			expected: []string{"2027-11-06T05:30", "2027-11-07T05:30", "2027-11-08T06:30"},
		},
		"hourly through the autumn change": {
			cron: "30 * * * *", zone: "America/New_York", after: "2027-11-07T05:00",
			expected: []string{"2027-11-07T05:30", "2027-11-07T06:30", "2027-11-07T07:30"},
		},
		"hourly through the spring change": {
			cron: "30 * * * *", zone: "America/New_York", after: "2027-03-14T06:00",
			expected: []string{"2027-03-14T06:30", "2027-03-14T07:30"},
		},
		"a skipped midnight": {
			cron: "0 0 * * *", zone: "America/Santiago", after: "2027-09-04T12:00",
			expected: []string{"2027-09-05T04:00", "2027-09-06T03:00"},
		},
		"a change of half an hour": {
			cron: "45 1 * * *", zone: "Australia/Lord_Howe", after: "2027-04-03T00:00",
			expected: []string{"2027-04-03T14:45", "2027-04-04T15:15"},
		},
		"seven is Sunday": {
			cron: "0 0 * * 7", after: "2027-01-02T00:00",
			expected: []string{"2027-01-03T00:00"},
		},
		"either day field": {
			cron: "0 0 5 * MON", after: "2027-01-02T00:00",
			expected: []string{"2027-01-04T00:00", "2027-01-05T00:00", "2027-01-11T00:00"},
		},
		"a leap day": {
			cron: "0 0 29 2 *", zone: "Europe/Paris", after: "2096-03-01T00:00",
			expected: []string{"2104-02-28T23:00"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			const layout = "2006-01-02T15:04"
			s, err := cron.Parse(c.cron, c.zone)
			if err != nil {
				t.Fatal(err)
			}
			tick, _ := time.Parse(layout, c.after)
			var got []string
			for range c.expected {
				tick = s.Next(tick)
				got = append(got, tick.Format(layout))
			}
			if !slices.Equal(got, c.expected) {
				t.Errorf("got %v, expected %v", got, c.expected)
			}
		})
	}
}

func TestParseRejectsInvalidSchedule(t *testing.T) {
	for _, c := range []struct{ cron, zone, expected string }{
		{cron: "* * * *", expected: "five fields"},
		{cron: "0 * * * * *", expected: "five fields"},
		{cron: "TZ=UTC * * * *", expected: "five fields"},
		{cron: "61 * * * *", expected: `the minute field is "61"`},
		{cron: "a b c d e", expected: `the minute field is "a"`},
		{cron: "0 */0 * * *", expected: `the hour field is "*/0"`},
		{cron: "0 0 L * *", expected: `the day of month field is "L"`},
		{cron: "0 0 1 13 *", expected: `the month field is "13"`},
		{cron: "0 0 * * 5#3", expected: `the day of week field is "5#3"`},
		{cron: "@daily * * * *", expected: `the minute field is "@daily"`},
		{cron: "* * * * *", zone: "local", expected: "IANA"},
		{cron: "0 0 30 2 *", expected: "never fires"},
		{cron: "* * * * *", zone: "Mars/Olympus", expected: "IANA"},
		{cron: "* * * * *", zone: "Local", expected: "IANA"},
	} {
		if _, err := cron.Parse(c.cron, c.zone); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%q in %q: got %v, expected an error with %q", c.cron, c.zone, err, c.expected)
		}
	}
}

func TestDailyScheduleFiresOncePerDay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zones := []string{
			"America/New_York", "Europe/London", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca",
		}
		name := rapid.SampledFrom(zones).Draw(t, "zone")
		hour := rapid.IntRange(0, 4).Draw(t, "hour")
		minute := rapid.IntRange(0, 59).Draw(t, "minute")
		s, err := cron.Parse(fmt.Sprintf("%d %d * * *", minute, hour), name)
		if err != nil {
			t.Fatal(err)
		}
		zone, _ := time.LoadLocation(name)
		tick := time.Date(2026, 12, 31, 12, 0, 0, 0, zone)
		for day := 1; day <= 365; day++ {
			tick = s.Next(tick)
			if tick.In(zone).YearDay() != day {
				t.Fatalf("the tick of day %d is %v", day, tick.In(zone))
			}
		}
	})
}
