package funcs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/corbel-iac/corbel/internal/budget"
)

type (
	params = []function.Parameter
	body   = func(args []cty.Value) (cty.Value, error)
)

func param(name string, ty cty.Type) function.Parameter {
	return function.Parameter{Name: name, Type: ty}
}

func str(name string) function.Parameter      { return param(name, cty.String) }
func num(name string) function.Parameter      { return param(name, cty.Number) }
func anything(name string) function.Parameter { return param(name, cty.DynamicPseudoType) }

// open leaves nulls, unknowns and marks to the function's own code.
func open(p function.Parameter) function.Parameter {
	p.AllowNull, p.AllowUnknown, p.AllowDynamicType, p.AllowMarked = true, true, true, true
	return p
}

func marked(p function.Parameter) function.Parameter {
	p.AllowMarked = true
	return p
}

func notNull(b *cty.RefinementBuilder) *cty.RefinementBuilder { return b.NotNull() }

// define builds a function with a fixed result type. A concrete type also
// promises that the result is not null, even while it is unknown.
func define(result cty.Type, ps params, impl body) function.Function {
	return defineVariadic(result, ps, nil, impl)
}

func defineVariadic(result cty.Type, ps params, rest *function.Parameter, impl body) function.Function {
	spec := &function.Spec{
		Params: ps, VarParam: rest,
		Type: function.StaticReturnType(result),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args) },
	}
	if result != cty.DynamicPseudoType {
		spec.RefineResult = notNull
	}
	return function.New(spec)
}

// text defines a function from strings to a string.
func text(impl func(args []string) (string, error), names ...string) function.Function {
	ps := make(params, len(names))
	for i, name := range names {
		ps[i] = str(name)
	}
	return define(cty.String, ps, func(args []cty.Value) (cty.Value, error) {
		in := make([]string, len(args))
		for i, arg := range args {
			in[i] = arg.AsString()
		}
		out, err := impl(in)
		return cty.StringVal(out), err
	})
}

func unary(name string, impl func(string) (string, error)) function.Function {
	return text(func(args []string) (string, error) { return impl(args[0]) }, name)
}

func total(name string, impl func(string) string) function.Function {
	return text(func(args []string) (string, error) { return impl(args[0]), nil }, name)
}

func predicate(second string, impl func(a, b string) bool) function.Function {
	return define(cty.Bool, params{str("str"), str(second)}, func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(impl(args[0].AsString(), args[1].AsString())), nil
	})
}

// around gives impl the signature of f, and its arguments untouched.
func around(f function.Function, impl body) function.Function {
	ps, rest := f.Params(), f.VarParam()
	for i := range ps {
		ps[i] = open(ps[i])
	}
	if rest != nil {
		*rest = open(*rest)
	}
	return defineVariadic(cty.DynamicPseudoType, ps, rest, impl)
}

// discreet keeps secret arguments and stack traces out of f's errors. The whole
// message goes, since it may quote a secret in part or transformed.
func discreet(f function.Function) function.Function {
	return around(f, func(args []cty.Value) (cty.Value, error) {
		v, err := f.Call(args)
		if err == nil {
			return v, nil
		}
		if panicked, ok := errors.AsType[function.PanicError](err); ok {
			err = fmt.Errorf("the result is not defined for these arguments: %v", panicked.Value)
		}
		if errors.Is(err, errLimit) || errors.Is(err, budget.ErrWithheld) || !slices.ContainsFunc(args, isSecret) {
			return cty.NilVal, err
		}
		if arg, ok := errors.AsType[function.ArgError](err); ok {
			return cty.NilVal, function.NewArgError(arg.Index, errHidden)
		}
		return cty.NilVal, errHidden
	})
}

var errHidden = errors.New("the reason is hidden because an argument is sensitive or ephemeral; try the call with a plain value to see it")

func isSecret(v cty.Value) bool { return IsSensitive(v) || IsEphemeral(v) }
