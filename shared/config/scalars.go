package config

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/barge/barge/shared/batch"
)

// setField returns a function that parses a field into target.
func setField[T any](target *T, parse func(value) T) func(value) {
	return func(v value) { *target = parse(v) }
}

// setList is setField for a field that accepts a list or a single item.
func setList[T any, List ~[]T](target *List, parse func(value) T) func(value) {
	return func(v value) {
		for _, item := range v.items() {
			*target = append(*target, parse(item))
		}
	}
}

// expect fails unless isValid. The error quotes the value before substitution, so never a variable's content.
func (v value) expect(isValid bool, expected string) {
	if !isValid {
		v.failf("expected %s, got %.60q", expected, v.node.Value)
	}
}

func readNonEmpty(v value) string {
	text := v.text()
	v.expect(text != "" && !v.isAbsent(), "a name")
	return text
}

func readOneOf[T ~string](allowed ...string) func(value) T {
	return func(v value) T {
		text := strings.ToLower(v.text())
		v.expect(slices.Contains(allowed, text), "one of "+strings.Join(allowed, ", "))
		return T(text)
	}
}

func readBool(v value) bool {
	b, err := strconv.ParseBool(v.text())
	v.expect(err == nil, "true or false")
	return b
}

func readIntBetween(minValue, maxValue int) func(value) int {
	return func(v value) int {
		n, err := strconv.Atoi(strings.ReplaceAll(v.text(), "_", ""))
		isInRange := err == nil && minValue <= n && n <= maxValue
		v.expect(isInRange, fmt.Sprintf("a whole number from %d to %d", minValue, maxValue))
		return n
	}
}

func readIntAtLeast(minValue int) func(value) int { return readIntBetween(minValue, math.MaxInt32) }

func readDollars(v value) float64 {
	amount, err := strconv.ParseFloat(v.text(), 64)
	v.expect(err == nil && amount >= 0 && amount <= MaxUSD, "an amount of US dollars, such as 0.15")
	return amount
}

func readDurationAtLeast(minValue time.Duration) func(value) time.Duration {
	return func(v value) time.Duration {
		d, err := batch.ParseDuration(v.text())
		v.expect(err == nil, "a duration with its unit, such as 30s, 10m or 7d")
		v.expect(d >= minValue, "at least "+minValue.String())
		return d
	}
}

func readByteSize(v value) int64 {
	n, err := humanize.ParseBytes(v.text())
	v.expect(err == nil && n > 0 && n <= 1<<60, "a size such as 16MiB")
	return int64(n)
}

func readNetwork(v value) netip.Prefix {
	text := v.text()
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	v.expect(err == nil, "a network such as 10.0.0.0/8")
	return prefix.Masked()
}

var subjectNamePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// readSubjectName reads a name that becomes part of NATS subjects.
func readSubjectName(v value) string {
	name := v.text()
	v.expect(subjectNamePattern.MatchString(name), "a name of up to 64 letters, digits, - and _")
	return name
}

// readWith adapts a parser whose errors do not quote their input, which may be
// or hold a secret.
func readWith(parse func(string) (string, error)) func(value) string {
	return func(v value) string {
		text, err := parse(v.text())
		if err != nil {
			v.failf("%v", err)
		}
		return text
	}
}

// readQuoting adapts a parser whose errors do not quote their input, and adds the value before substitution.
func readQuoting[T any](parse func(string) (T, error)) func(value) T {
	return func(v value) T {
		parsed, err := parse(v.text())
		if err != nil {
			v.failf("%v; got %.60q", err, v.node.Value)
		}
		return parsed
	}
}

func parseSecret(text string) (string, error) {
	text = strings.TrimSpace(text) // a secret read from a file often ends in a newline
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("a key cannot hold a line break or another control character")
	}
	return text, nil
}

func parseURL(text string) (string, error) {
	text = strings.TrimSpace(text)
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return "", errors.New("expected a URL that starts with http:// or https://")
	}
	return text, nil
}

// ParseBaseURL checks a URL to which paths are added, and drops its final slash.
func ParseBaseURL(text string) (string, error) {
	text, err := parseURL(text)
	if strings.ContainsAny(text, "?#") {
		return "", errors.New("a base URL cannot have a part after ? or #")
	}
	return strings.TrimRight(text, "/"), err
}
