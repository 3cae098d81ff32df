package batch

import (
	"fmt"
	"strings"
	"time"
)

// ParseDuration is time.ParseDuration with an optional leading number of days: "30d", "1d12h".
func ParseDuration(text string) (time.Duration, error) {
	days, rest, found := strings.Cut(text, "d")
	if !found {
		return time.ParseDuration(text)
	}
	const maxDuration = 100 * 365 * 24 * time.Hour // far from overflow
	daysAsHours, err := time.ParseDuration(days + "h")
	var remainder time.Duration
	if err == nil && rest != "" {
		remainder, err = time.ParseDuration(rest)
	}
	if err != nil || strings.Trim(days, "0123456789.") != "" || daysAsHours > maxDuration/24 ||
		remainder < 0 || remainder > maxDuration {
		return 0, fmt.Errorf("invalid duration %q", text)
	}
	return 24*daysAsHours + remainder, nil
}
