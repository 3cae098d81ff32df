package httpapi

import (
	"net/url"
	"reflect"
	"testing"

	"github.com/valyala/fasthttp"
)

// Handlers read values through fasthttp, so it must decode an accepted query as parseQuery does.
func FuzzParseQueryAgreesWithFasthttp(f *testing.F) {
	for _, seed := range []string{"a=1&b=&c", "metadata%5Ba+b%5D=%C3%A9", "a=1;b=2", "a==&&", "a=%zz", "%ff=1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rawQuery string) {
		query, err := parseQuery(rawQuery)
		if err != nil || query.Has("") { // no route declares the empty name
			return
		}
		var args fasthttp.Args
		args.Parse(rawQuery)
		expected := url.Values{}
		for name, value := range args.All() {
			expected.Add(string(name), string(value))
		}
		if !reflect.DeepEqual(query, expected) {
			t.Errorf("parseQuery(%q) = %q, expected %q", rawQuery, query, expected)
		}
	})
}
