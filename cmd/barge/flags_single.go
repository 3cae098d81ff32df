package main

import (
	"fmt"

	"github.com/spf13/pflag"
)

// singleValue rejects a flag that is repeated with another value. By default the
// last value would replace the others.
type singleValue struct {
	pflag.Value
	name       string
	firstValue *string
}

// Set implements pflag.Value.
func (v *singleValue) Set(value string) error {
	if v.firstValue != nil && *v.firstValue != value {
		return fmt.Errorf("--%s takes one value and is already %.80q; use one command for each value",
			v.name, *v.firstValue)
	}
	v.firstValue = &value
	return v.Value.Set(value)
}

// rejectRepeatedValues makes each of the named flags a singleValue.
func rejectRepeatedValues(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flag := flags.Lookup(name)
		flag.Value = &singleValue{Value: flag.Value, name: name}
	}
}
