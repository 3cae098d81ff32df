package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func mustParseActiveHours(t rapid.TB, texts ...string) (hours ActiveHours) {
	t.Helper()
	for _, text := range texts {
		window, err := ParseActiveWindow(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		hours = append(hours, window)
	}
	return hours
}

func TestFindPeriod(t *testing.T) {
	const night = "22:00-06:00 Europe/Paris"
	// Paris skips 02:00-03:00 on Sunday 2027-03-28, and repeats it on Sunday 2027-10-31. All times below are UTC.
	for _, c := range []struct{ windows, now, expected string }{
		{night, "01-09 20:59", "inactive 01-09 05:00 to 01-09 21:00"},
		{night, "01-09 21:00", "active 01-09 21:00 to 01-10 05:00"},
		{night, "01-10 05:00", "inactive 01-10 05:00 to 01-10 21:00"},
		{night, "03-28 00:00", "active 03-27 21:00 to 03-28 04:00"},
		{night, "10-31 00:00", "active 10-30 20:00 to 10-31 05:00"},
		{"02:30-05:00 Europe/Paris", "03-28 01:30", "active 03-28 01:00 to 03-28 03:00"},
		{"02:00-02:30 Europe/Paris", "10-31 00:45", "inactive 10-31 00:30 to 10-31 01:00"},
		{"Sun 02:00-02:30 Europe/Paris", "03-21 01:30", "inactive 03-21 01:30 to 04-04 00:00"},
		{"9:00 - 17:00", "01-09 12:00", "active 01-09 09:00 to 01-09 17:00"},
		{"22:00-00:00", "01-09 23:59", "active 01-09 22:00 to 01-10 00:00"},
		{"fri-mon 00:00-24:00", "01-09 12:00", "active 01-08 00:00 to 01-12 00:00"},
		{"Mon-Fri 19:00-07:00;Sat, Sun 00:00-24:00", "01-09 12:00", "active 01-08 19:00 to 01-11 00:00"},
	} {
		const layout = "01-02 15:04"
		now, err := time.Parse("2006-"+layout, "2027-"+c.now)
		if err != nil {
			t.Fatal(err)
		}
		period := mustParseActiveHours(t, strings.Split(c.windows, ";")...).FindPeriod(now.Add(59 * time.Second))
		state := map[bool]string{true: "active", false: "inactive"}[period.IsActive]
		actual := fmt.Sprintf("%s %s to %s", state, period.Start.Format(layout), period.End.Format(layout))
		assertEqual(t, c.windows+" at "+c.now, actual, c.expected)
	}
}

// The oracle compares formatted wall-clock times, near the clock changes of zones with unusual ones.
func TestPeriodsAgreeWithTheWallClock(t *testing.T) {
	zoneNames := []string{"UTC", "Europe/Paris", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"}
	clockTimes := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf("%02d:%02d", rapid.IntRange(0, 23).Draw(t, "hour"), rapid.IntRange(0, 59).Draw(t, "minute"))
	})
	rapid.Check(t, func(t *rapid.T) {
		bounds := rapid.SliceOfNDistinct(clockTimes, 2, 2, rapid.ID).Draw(t, "bounds")
		zoneName := rapid.SampledFrom(zoneNames).Draw(t, "zone")
		hours := mustParseActiveHours(t, bounds[0]+"-"+bounds[1]+" "+zoneName)
		zone := hours[0].zone
		isActive := func(at time.Time) bool {
			clock := at.In(zone).Format("15:04")
			if bounds[0] < bounds[1] {
				return bounds[0] <= clock && clock < bounds[1]
			}
			return bounds[0] <= clock || clock < bounds[1]
		}
		now := time.Date(2027, time.Month(rapid.IntRange(1, 24).Draw(t, "month")), 1, 0, 0, 0, 0, zone)
		if _, clockChange := now.ZoneBounds(); !clockChange.IsZero() {
			now = clockChange
		}
		now = now.Add(time.Duration(rapid.IntRange(-86400, 86400).Draw(t, "offset")) * time.Second)

		period := hours.FindPeriod(now)
		if !period.Contains(now) || hours.IsActive(now) != period.IsActive {
			t.Fatalf("%+v does not describe %v", period, now)
		}
		if isActive(period.Start.Add(-1)) == period.IsActive || isActive(period.End) == period.IsActive {
			t.Fatalf("%+v is not maximal", period)
		}
		for at := period.End.Add(-1); period.Contains(at); at = at.Add(-7 * time.Minute) {
			if isActive(at) != period.IsActive {
				t.Fatalf("%+v is wrong at %v", period, at)
			}
		}
	})
}

func TestInvalidActiveWindowNamesTheCause(t *testing.T) {
	for text, expected := range map[string]string{
		"22-6":                  "HH:MM-HH:MM",
		"10pm-6am":              "HH:MM-HH:MM",
		"22:00-06:00 UTC extra": "HH:MM-HH:MM",
		"24:00-06:00":           "from 00:00 to 23:59",
		"22:60-06:00":           "from 00:00 to 23:59",
		"22:00-24:01":           "from 00:00 to 23:59",
		"00:00-00:00":           "write 00:00-24:00",
		"Weekdays 22:00-06:00":  "three-letter names",
		"Mon- 22:00-06:00":      "three-letter names",
		"22:00-06:00 Local":     "IANA",
		"22:00-06:00 +02:00":    "IANA",
	} {
		if _, err := ParseActiveWindow(text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: actual error %v, expected %q", text, err, expected)
		}
	}
}

func FuzzParseActiveWindow(f *testing.F) {
	f.Add("22:00-06:00 Europe/Paris")
	f.Add("Sat-Mon, Wed 0:00 - 24:00")
	f.Fuzz(func(t *testing.T, text string) {
		window, err := ParseActiveWindow(text)
		if err != nil {
			return
		}
		hours := ActiveHours{window}
		period := hours.FindPeriod(time.Date(2027, time.March, 27, 0, 0, 0, 0, time.UTC))
		if !period.IsActive && !hours.IsActive(period.End) {
			t.Errorf("%q is never active", text)
		}
	})
}
