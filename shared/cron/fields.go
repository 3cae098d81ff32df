package cron

import (
	"fmt"
	"slices"
	"strings"
)

// fields describes the fields of an expression, in order.
var fields = []struct{ name, values string }{
	{name: "minute", values: "0 to 59"},
	{name: "hour", values: "0 to 23"},
	{name: "day of month", values: "1 to 31"},
	{name: "month", values: "1 to 12 or JAN to DEC"},
	{name: "day of week", values: "0 to 7 or SUN to SAT"},
}

// checkFields returns an error that names the first field of expression that is invalid on its own.
func checkFields(expression string) error {
	for i, value := range strings.Fields(expression) {
		isolated := slices.Repeat([]string{"*"}, len(fields))
		isolated[i] = value
		if _, err := parser.Parse(strings.Join(isolated, " ")); err != nil {
			return fmt.Errorf("the %s field is %q; expected * or values from %s, "+
				"as a list (a,b) or a range (a-b), with an optional step (/n) that is smaller than the range",
				fields[i].name, value, fields[i].values)
		}
	}
	return nil
}
