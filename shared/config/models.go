package config

import (
	"cmp"
	"slices"
	"strings"
)

func (l *loader) readModel(v value) (m Model) {
	l.modelValues = append(l.modelValues, v)
	fieldReaders{
		"name":           setField(&m.Name, readNonEmpty),
		"upstream":       setField(&m.Upstream, readNonEmpty),
		"upstream_model": setField(&m.UpstreamModel, readNonEmpty),
		"fallback":       setField(&m.Fallback, readNonEmpty),
		"price":          setField(&m.Price, readPrice),
	}.read(v)
	if m.Name == "" {
		v.failf("name is missing")
	}
	return m
}

// completeRoutes gives every model its upstream, and checks the fallbacks.
// implicit holds the routes that follow from the upstreams alone.
func (l *loader) completeRoutes(implicit []Model) {
	if l.err != nil {
		return
	}
	names := l.listUpstreamNames()
	if len(l.Models) == 0 {
		l.Models = implicit
		if len(implicit) == 0 && len(names) > 0 {
			l.upstreamsValue.failf("with several upstreams, a `models` list must say which serves what")
		}
		return
	}
	choices := "the upstreams are " + strings.Join(names, ", ")
	if len(names) == 0 {
		choices = "no upstream is configured"
	}
	implicitConfig := &Config{Upstreams: l.Upstreams, Models: implicit}
	for i, location := range l.modelValues {
		m := &l.Models[i]
		implicitUpstream, _ := implicitConfig.QueueFor(m.Name)
		m.Upstream = cmp.Or(m.Upstream, implicitUpstream)
		switch {
		case m.Upstream == "":
			location.failf("upstream is missing; %s", choices)
		case l.Upstreams[m.Upstream] == nil:
			location.failf("unknown upstream %q; %s", m.Upstream, choices)
		case m.Upstream == Echo && m.Name != Echo, m.Fallback == Echo:
			location.failf("%s serves only the rows that name it, and never stands in for another model", Echo)
		default:
			m.Price.setDefaultCachedInput(l.Upstreams[m.Upstream].Type)
		}
	}
	for i, location := range l.modelValues {
		l.checkFallbacks(location, l.Models[i])
	}
}

func (l *loader) checkFallbacks(location value, m Model) {
	chain := []string{m.Name}
	for next := m.Fallback; next != ""; {
		route, ok := l.Route(next)
		if !ok {
			location.failf("no entry of models serves the fallback %q", next)
			return
		}
		if slices.Contains(chain, next) {
			location.failf("the fallbacks form a cycle: %s", strings.Join(append(chain, next), " -> "))
			return
		}
		chain = append(chain, next)
		next = route.Fallback
	}
}
