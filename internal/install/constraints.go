package install

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

// bound is one term of a version constraint.
type bound struct {
	op      operator
	version *version.Version
}

// The operators are in the order that the lock file format gives to terms with one version.
type operator int

const (
	above operator = iota
	atLeast
	exactly
	sameMinor // ~> 1.2.3
	sameMajor // ~> 1.2
	atMost
	below
	other
)

var operatorSigns = []string{">", ">=", "=", "~>", "~>", "<=", "<", "!="}

// bounds is a whole constraint, sorted and without repeats.
type bounds []bound

// providerBounds reads "~> 1" as "~> 1.0".
func providerBounds(c version.Constraints) bounds { return boundsOf(c, sameMajor) }

// Spelling returns a provider's version constraint as other engines write it.
func Spelling(c version.Constraints) string { return providerBounds(c).String() }

// moduleBounds reads "~> 1" as ">= 1", as other engines do for modules alone.
func moduleBounds(c version.Constraints) bounds { return boundsOf(c, atLeast) }

func boundsOf(constraints version.Constraints, majorOnly operator) bounds {
	var list bounds
	for _, c := range constraints {
		text := strings.TrimSpace(c.String())
		number := strings.TrimLeft(text, "<>=!~ \t\r\n")
		sign := cmp.Or(strings.TrimSpace(strings.TrimSuffix(text, number)), "=")
		b := bound{operator(slices.Index(operatorSigns, sign)), version.Must(version.NewVersion(number))} // it has been parsed before
		if core, _, _ := strings.Cut(number, "-"); b.op == sameMinor {
			b.op = []operator{majorOnly, sameMajor, sameMinor}[min(strings.Count(core, "."), 2)]
		}
		list = append(list, b)
	}
	order := func(a, b bound) int { return cmp.Or(a.version.Compare(b.version), cmp.Compare(a.op, b.op)) }
	slices.SortFunc(list, order)
	return slices.CompactFunc(list, func(a, b bound) bool { return order(a, b) == 0 })
}

func (b bound) allows(v *version.Version) bool {
	c := v.Compare(b.version)
	switch b.op {
	case above:
		return c > 0
	case atLeast:
		return c >= 0
	case exactly:
		return c == 0
	case sameMinor:
		return c >= 0 && slices.Equal(v.Segments()[:2], b.version.Segments()[:2])
	case sameMajor:
		return c >= 0 && v.Segments()[0] == b.version.Segments()[0]
	case atMost:
		return c <= 0
	case below:
		return c < 0
	}
	return c != 0
}

// allows reports whether v meets every term. A pre-release must be asked for exactly.
func (list bounds) allows(v *version.Version) bool {
	wanted := v.Prerelease() == ""
	for _, b := range list {
		if !b.allows(v) {
			return false
		}
		wanted = wanted || b.op == exactly
	}
	return wanted
}

// newest returns the highest version allowed, or nil.
func (list bounds) newest(versions []*version.Version) *version.Version {
	var best *version.Version
	for _, v := range versions {
		if list.allows(v) && (best == nil || v.GreaterThan(best)) {
			best = v
		}
	}
	return best
}

// String returns the only spelling that other engines accept in a lock file.
func (list bounds) String() string {
	terms := make([]string, len(list))
	for i, b := range list {
		terms[i] = b.version.String()
		if b.op == sameMajor {
			s := b.version.Segments()
			terms[i] = fmt.Sprintf("%d.%d%s", s[0], s[1], strings.TrimPrefix(terms[i], b.version.Core().String()))
		}
		if b.op != exactly {
			terms[i] = operatorSigns[b.op] + " " + terms[i]
		}
	}
	return strings.Join(terms, ", ")
}

// noneAllowed explains why newest found nothing among versions, of which there is at least one.
func (list bounds) noneAllowed(versions []*version.Version) error {
	highest := slices.MaxFunc(versions, (*version.Version).Compare)
	if len(list) == 0 {
		return fmt.Errorf("it has only pre-releases; ask for one exactly, as in version = %q", highest)
	}
	return fmt.Errorf("no version meets the constraints %q (the highest is %s); change the constraints", list, highest)
}

// parseVersions skips what is not a version.
func parseVersions(texts []string) []*version.Version {
	var list []*version.Version
	for _, text := range texts {
		if v, err := version.NewSemver(text); err == nil {
			list = append(list, v)
		}
	}
	return list
}
