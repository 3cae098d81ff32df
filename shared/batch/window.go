package batch

import (
	"fmt"
	"time"
)

// The bounds of a completion window and of a priority.
const (
	MinWindow   = time.Second
	MaxWindow   = 30 * 24 * time.Hour
	MaxPriority = 100
)

// ParseWindow parses a completion window such as "90m", "24h" or "7d".
func ParseWindow(text string) (time.Duration, error) {
	window, err := ParseDuration(text)
	if err != nil || window < MinWindow || window > MaxWindow {
		return 0, fmt.Errorf("completion_window must be a duration from 1s to 30d, such as 24h; got %.40q", text)
	}
	return window, nil
}

// FormatWindow formats a window in the largest unit that divides it.
func FormatWindow(window time.Duration) string {
	switch {
	case window%(24*time.Hour) == 0:
		return fmt.Sprintf("%dd", window/(24*time.Hour))
	case window%time.Hour == 0:
		return fmt.Sprintf("%dh", window/time.Hour)
	}
	return window.String()
}
