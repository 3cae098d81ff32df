package export

import "testing"

func TestInputHashIgnoresOnlyFormatting(t *testing.T) {
	for _, c := range []struct {
		left, right string
		isEqual     bool
	}{
		{"7", " 7.0", true},
		{"TRUE", "true", true},
		{`{"a": 1, "b": [2]}`, `{"b":[2],"c":null,"a":1}`, true},
		{"[1,2]", "[2,1]", false},
		{"alpha", "Alpha", false},
	} {
		if isEqual := hashMember("text", c.left) == hashMember("text", c.right); isEqual != c.isEqual {
			t.Errorf("the hashes of %q and %q: equal is %v, expected %v", c.left, c.right, isEqual, c.isEqual)
		}
	}
}
