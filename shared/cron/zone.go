package cron

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // images and Windows have no zone files
)

// ErrZone is wrapped by the error for an unknown time zone.
var ErrZone = errors.New("timezone must be an IANA name such as Europe/Paris")

var wordPattern = regexp.MustCompile(`[A-Za-z]+`)

// irregularWords lists the words of IANA names that are not in title case. Package time cannot list its zones, so a
// name's case is derived from this.
var irregularWords = strings.Fields(`
	au es of BajaNorte BajaSur ComodRivadavia DeNoronha DumontDUrville EasterIsland McMurdo
	ACT CDT CET CHAT CST EDT EET EST GB GMT HST IN LHI MDT MET MST NSW NZ PDT PRC PST ROC ROK SU UCT US UTC WET`)

// LoadZone returns the IANA zone with the given name in any letter case. The default is UTC. It rejects "Local",
// which may differ between processes.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(wordPattern.ReplaceAllStringFunc(cmp.Or(name, "UTC"), normalizeWordCase))
	if err != nil { // a newer database may have a word that irregularWords lacks
		zone, err = time.LoadLocation(name)
	}
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%w; got %.60q", ErrZone, name)
	}
	return zone, nil
}

func normalizeWordCase(word string) string {
	for _, irregular := range irregularWords {
		if strings.EqualFold(word, irregular) {
			return irregular
		}
	}
	return strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
}
