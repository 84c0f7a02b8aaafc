package eval

import (
	"sync/atomic"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/corbel-iac/corbel/internal/addr"
)

func TestARefusalDoesNotWaitForWhatOthersBuild(t *testing.T) {
	began, ended := make(chan struct{}), make(chan struct{})
	defer close(ended)
	functions := map[string]func() cty.Value{
		"endless": func() cty.Value { close(began); <-ended; return cty.Zero },
		"huge":    func() cty.Value { <-began; return cty.NumberIntVal(1e6) },
	}
	w := walk(t, `
terraform {
  required_providers { p = { source = "a/p" } }
}
resource "t" "seed" {}
locals { all = flatten([provider::p::endless(t.seed.id)]) }
resource "t" "reader" { v = local.all }
resource "t" "a" { count = provider::p::huge(t.seed.id) }`, false, Options{
		Phase:            Planning,
		ProviderFunction: providerFunctions(func(name string, _ []cty.Value) cty.Value { return functions[name]() }),
	})
	wantOne(t, w.diags, "limit of 100000")
}

func TestAnAbandonedEvaluationKeepsItsSymbols(t *testing.T) {
	began, resume, same := make(chan struct{}), make(chan struct{}), make(chan bool, 1)
	var calls atomic.Int32
	w := walk(t, `
terraform {
  required_providers { p = { source = "a/p" } }
}
resource "t" "seed" { v = 100 }
locals { all = flatten([for a in range(t.seed.v) : [for b in range(100) : "${a}-${b}"]]) }
resource "t" "a" { for_each = { for x in local.all : flatten([provider::p::both(provider::p::wait(x), x)])[0] => 1 } }
resource "t" "b" { count = provider::p::huge(t.seed.id) }`, false, Options{
		Phase: Planning,
		ProviderFunction: providerFunctions(func(name string, args []cty.Value) cty.Value {
			switch {
			case name == "huge":
				<-began
				return cty.NumberIntVal(1e6)
			case name == "wait" && calls.Add(1) == 2: // the first of many keys that wait
				close(began)
				<-resume
			case name == "both" && calls.Load() == 2:
				same <- args[0].RawEquals(args[1])
			}
			return args[0]
		}),
	})
	close(resume)
	if wantOne(t, w.diags, "limit of 100000"); !<-same {
		t.Error("its context was written to")
	}
}

func providerFunctions(impl func(name string, args []cty.Value) cty.Value) func(addr.Provider, string) (function.Function, bool) {
	return func(_ addr.Provider, name string) (function.Function, bool) {
		return function.New(&function.Spec{
			VarParam: &function.Parameter{Type: cty.String}, Type: function.StaticReturnType(cty.DynamicPseudoType),
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(name, args), nil },
		}), true
	}
}
