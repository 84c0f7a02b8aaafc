package funcs

import (
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/gocty"
	"golang.org/x/crypto/bcrypt"
)

// impureFuncs are those whose result differs from one run to the next.
func (o Options) impureFuncs() table {
	unknownIf := func(unknown bool, impl body) body {
		if unknown {
			return func([]cty.Value) (cty.Value, error) { return cty.UnknownVal(cty.String), nil }
		}
		return impl
	}
	impure := func(impl body) body {
		return unknownIf(o.Planning, func(args []cty.Value) (cty.Value, error) {
			if o.CalledImpure != nil {
				o.CalledImpure()
			}
			return impl(args)
		})
	}
	planned := unknownIf(o.PlanTime.IsZero(), func([]cty.Value) (cty.Value, error) { return stamp(o.PlanTime), nil })
	now := planned
	if !o.StopClock {
		now = func([]cty.Value) (cty.Value, error) { return stamp(time.Now()), nil }
	}
	random := func([]cty.Value) (cty.Value, error) { return cty.StringVal(uuid.NewString()), nil }
	return table{
		"timestamp":     define(cty.String, nil, impure(now)),
		"plantimestamp": define(cty.String, nil, planned),
		"uuid":          define(cty.String, nil, impure(random)),
		"bcrypt":        defineVariadic(cty.String, params{str("str")}, new(num("cost")), impure(bcryptHash)),
	}
}

func bcryptHash(args []cty.Value) (cty.Value, error) {
	if len(args) > 2 {
		return cty.NilVal, errors.New("bcrypt takes at most two arguments")
	}
	cost := bcrypt.DefaultCost
	if len(args) == 2 {
		if err := gocty.FromCtyValue(args[1], &cost); err != nil {
			return cty.NilVal, function.NewArgError(1, err)
		}
	}
	if cost > maxBcryptCost {
		return cty.NilVal, overLimit("the cost may be at most %d", maxBcryptCost)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(args[0].AsString()), cost)
	return cty.StringVal(string(hash)), err
}
