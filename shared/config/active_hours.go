package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/cron"
)

const (
	minutesPerDay = 24 * 60
	daysPerWeek   = 7
	// maxTransitionSearch exceeds two weeks, because a clock change can skip one occurrence of a weekly window.
	maxTransitionSearch = 15 * 24 * time.Hour
)

// ActiveHours is the union of the windows in which calls may start. It is always active if it is empty.
type ActiveHours []ActiveWindow

// ActiveWindow is a recurring interval of wall-clock time in one time zone. It follows clock changes: a time that is
// skipped is never inside it, and a time that occurs twice is inside it twice.
type ActiveWindow struct {
	startsOn [daysPerWeek]bool // by time.Weekday
	// startMinute is inclusive and endMinute exclusive. Both count from midnight of the day on which the window
	// starts, so endMinute exceeds minutesPerDay if it crosses midnight.
	startMinute, endMinute int
	zone                   *time.Location
}

var (
	windowPattern = regexp.MustCompile(`^(?:([A-Za-z][A-Za-z, -]*?)\s+)?(\d?\d:\d\d)\s*-\s*(\d?\d:\d\d)(?:\s+(\S+))?$`)
	weekdayNames  = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
)

// ParseActiveWindow parses "[DAYS] HH:MM-HH:MM [ZONE]". DAYS lists the days on which the window starts, such as
// "Mon-Fri" or "Sat,Sun", and defaults to every day. ZONE is an IANA name, and defaults to UTC. An error does not
// quote text.
func ParseActiveWindow(text string) (window ActiveWindow, err error) {
	match := windowPattern.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return window, errors.New(`expected "[DAYS] HH:MM-HH:MM [ZONE]", such as "22:00-06:00 Europe/Paris"`)
	}
	if window.startsOn, err = parseWeekdays(match[1]); err != nil {
		return window, err
	}
	if window.startMinute, window.endMinute, err = parseMinuteRange(match[2], match[3]); err != nil {
		return window, err
	}
	if window.zone, err = cron.LoadZone(match[4]); err != nil {
		return window, cron.ErrZone
	}
	return window, nil
}

func parseWeekdays(text string) (isSelected [daysPerWeek]bool, err error) {
	if text == "" {
		text = "sun-sat"
	}
	for dayRange := range strings.SplitSeq(strings.ToLower(text), ",") {
		firstName, lastName, isRange := strings.Cut(dayRange, "-")
		if !isRange {
			lastName = firstName
		}
		first := slices.Index(weekdayNames, strings.TrimSpace(firstName))
		last := slices.Index(weekdayNames, strings.TrimSpace(lastName))
		if first < 0 || last < 0 {
			return isSelected, errors.New("the days must be three-letter names, such as Mon-Fri or Sat,Sun")
		}
		for day := first; day != last; day = (day + 1) % daysPerWeek {
			isSelected[day] = true
		}
		isSelected[last] = true
	}
	return isSelected, nil
}

func parseMinuteRange(startText, endText string) (startMinute, endMinute int, err error) {
	startMinute, isStartValid := parseMinuteOfDay(startText)
	endMinute, isEndValid := parseMinuteOfDay(endText)
	switch {
	case !isStartValid || !isEndValid || startMinute == minutesPerDay:
		return 0, 0, errors.New("a time must be from 00:00 to 23:59, or 24:00 for the end")
	case startMinute == endMinute:
		return 0, 0, errors.New("the start equals the end; write 00:00-24:00 for a whole day")
	case endMinute < startMinute:
		endMinute += minutesPerDay
	}
	return startMinute, endMinute, nil
}

// parseMinuteOfDay converts text that windowPattern has matched as a time.
func parseMinuteOfDay(text string) (minuteOfDay int, isValid bool) {
	hourText, minuteText, _ := strings.Cut(text, ":")
	hour, _ := strconv.Atoi(hourText)
	minute, _ := strconv.Atoi(minuteText)
	minuteOfDay = hour*60 + minute
	return minuteOfDay, minute < 60 && minuteOfDay <= minutesPerDay
}

func (w *ActiveWindow) contains(t time.Time) bool {
	local := t.In(w.zone)
	hour, minute, _ := local.Clock()
	minuteOfDay := hour*60 + minute
	today := local.Weekday()
	yesterday := (today + daysPerWeek - 1) % daysPerWeek
	return w.startsOn[today] && w.startMinute <= minuteOfDay && minuteOfDay < w.endMinute ||
		w.startsOn[yesterday] && minuteOfDay+minutesPerDay < w.endMinute
}

// IsActive reports whether a call may start at t.
func (h ActiveHours) IsActive(t time.Time) bool {
	for i := range h {
		if h[i].contains(t) {
			return true
		}
	}
	return len(h) == 0
}

// ActivePeriod is an interval in which ActiveHours.IsActive is constant.
type ActivePeriod struct {
	IsActive bool
	// Start is inclusive and End exclusive. Each is at most 15 days from the time for which the period was found.
	Start, End time.Time
}

// Contains reports whether t is within the period.
func (p ActivePeriod) Contains(t time.Time) bool { return !t.Before(p.Start) && t.Before(p.End) }

// FindPeriod returns the period that contains t. It tests each minute of the period, so callers on a hot path cache
// the result.
func (h ActiveHours) FindPeriod(t time.Time) ActivePeriod {
	minute := t.Truncate(time.Minute) // every zone's offset is a whole number of minutes
	isActive := h.IsActive(minute)
	findLastMinute := func(step time.Duration) time.Time {
		offset := time.Duration(0)
		for (offset+step).Abs() < maxTransitionSearch && h.IsActive(minute.Add(offset+step)) == isActive {
			offset += step
		}
		return minute.Add(offset)
	}
	return ActivePeriod{
		IsActive: isActive,
		Start:    findLastMinute(-time.Minute),
		End:      findLastMinute(time.Minute).Add(time.Minute),
	}
}

// DescribeWait returns the cause to show for rows that wait out period, in which h is inactive.
func (h ActiveHours) DescribeWait(period ActivePeriod) batch.Suspension {
	localEnd := period.End.UTC()
	for i := range h {
		if h[i].contains(period.End) {
			localEnd = period.End.In(h[i].zone)
		}
	}
	const format = "its active_hours next begin on %s %s"
	return batch.Suspension{
		Reason:        batch.WaitInactiveHours,
		Scope:         batch.ScopeUpstream,
		Message:       fmt.Sprintf(format, localEnd.Format("Mon 2006-01-02 at 15:04"), localEnd.Location()),
		Since:         period.Start,
		NextAttemptAt: period.End,
	}
}
