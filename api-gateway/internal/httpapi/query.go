package httpapi

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/barge/barge/shared/api"
)

// ignoredParams are added to any request by clients, and select nothing: beta by
// Anthropic's SDKs, and api-version by OpenAI's SDKs when configured for Azure.
var ignoredParams = []string{"beta", "api-version"}

// IsMap reports whether the parameter is sent as pairs of the form NAME[KEY]=VALUE.
func (p Param) IsMap() bool { return p.Type.Kind() == reflect.Map }

// OrEmpty returns a copy of p for which an empty value means the same as none.
// Any other parameter rejects an empty value, since a filter built from an unset
// variable would otherwise match everything.
func (p Param) OrEmpty() Param {
	p.allowsEmpty = true
	return p
}

// CheckQuery rejects a query with a parameter that is malformed, that the route
// does not declare, or that is repeated with different values.
func (c *RequestContext) CheckQuery() error {
	return checkQuery(string(c.HTTP.Request().URI().QueryString()), c.Route.Params)
}

// QueryMap returns the query's pairs of the form name[KEY]=VALUE.
func (c *RequestContext) QueryMap(name string) map[string]string {
	pairs := map[string]string{}
	for param, value := range c.HTTP.Queries() {
		if key, found := cutMapKey(param, name); found {
			pairs[key] = value
		}
	}
	return pairs
}

// cutMapKey returns the KEY of a param of the form mapName[KEY]. It does not
// match an empty key, or the nested form that clients use for lists and objects.
func cutMapKey(param, mapName string) (key string, found bool) {
	key, hasPrefix := strings.CutPrefix(param, mapName+"[")
	key, hasSuffix := strings.CutSuffix(key, "]")
	return key, hasPrefix && hasSuffix && key != "" && !strings.Contains(key, "][")
}

func checkQuery(rawQuery string, declared []Param) error {
	query, err := parseQuery(rawQuery)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if slices.Contains(ignoredParams, name) {
			continue
		}
		index := slices.IndexFunc(declared, func(p Param) bool { return p.matchesName(name) })
		if index < 0 {
			return api.BadParam(name, "This route takes no query parameter %.100q. %s", name, describeParams(declared))
		}
		values := slices.Compact(query[name])
		if len(values) > 1 {
			return api.BadParam(name, "The query parameter %.100q is repeated with different values.", name)
		}
		param := declared[index]
		if values[0] == "" && !param.allowsEmpty && !param.IsMap() {
			return api.BadParam(name, "The query parameter %s is empty. Give it a value, or omit it.", name)
		}
	}
	return nil
}

// parseQuery is url.ParseQuery with an error that names the malformed parameter.
func parseQuery(rawQuery string) (url.Values, error) {
	query := url.Values{}
	for pair := range strings.SplitSeq(rawQuery, "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		if nameErr != nil || valueErr != nil || !utf8.ValidString(name) || !utf8.ValidString(value) {
			rawName = strings.ToValidUTF8(rawName, "\uFFFD")
			return nil, api.BadParam(rawName, "The query parameter %.100q is not percent-encoded UTF-8.", rawName)
		}
		query.Add(name, value)
	}
	return query, nil
}

func (p Param) matchesName(name string) bool {
	if p.In != inQuery {
		return false
	}
	if p.IsMap() {
		_, found := cutMapKey(name, p.Name)
		return found
	}
	return name == p.Name
}

func describeParams(declared []Param) string {
	var names []string
	for _, param := range declared {
		switch {
		case param.In != inQuery:
		case param.IsMap():
			names = append(names, param.Name+"[NAME]")
		default:
			names = append(names, param.Name)
		}
	}
	if names == nil {
		return "It takes none."
	}
	return "It takes " + strings.Join(names, ", ") + "."
}
