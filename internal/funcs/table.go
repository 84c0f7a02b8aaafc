// Package funcs owns the language's built-in functions and its value marks.
package funcs

import (
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/corbel-iac/corbel/internal/budget"
)

// Options is all that functions know of the world.
type Options struct {
	// BaseDir is the absolute directory in which relative paths resolve.
	BaseDir string
	// FS, if set, serves relative paths in place of BaseDir.
	FS fs.FS
	// HomeDir replaces a leading "~" in paths.
	HomeDir string
	// Planning makes timestamp, uuid and bcrypt unknown.
	Planning bool
	// CalledImpure hears of each call of those three that gives a value. It may be nil.
	CalledImpure func()
	// StopClock makes timestamp return PlanTime.
	StopClock bool
	// PlanTime is the result of plantimestamp, which is unknown when it is zero.
	PlanTime time.Time
	// Console adds the type function.
	Console bool
	// Provider resolves a full name, "provider::x::y", met in a template. It may be nil.
	Provider func(name string) (function.Function, bool)
}

type table = map[string]function.Function

// Context returns one whose expressions draw on b, and tells b about the functions. It holds a new map of every
// function, under its own name and under "core::". The functions are safe for concurrent use.
func Context(opts Options, b *budget.Budget) *hcl.EvalContext {
	all := maps.Clone(pure())
	addDiscreet(all, opts.fileFuncs())
	addDiscreet(all, opts.impureFuncs())
	if opts.Console {
		add(all, table{"type": markFunc(typeOf)})
	}
	// Templates get their own copy, as the caller may change the result.
	inTemplates := maps.Clone(all)
	maps.Copy(all, templates{opts: opts, funcs: inTemplates}.table())
	b.Functions = func(m *budget.Meter, name string) map[string]function.Function {
		if name != "templatefile" && name != "templatestring" {
			return nil
		}
		return templates{opts: opts, funcs: inTemplates, meter: m}.table()
	}
	b.IsPure = IsPure
	b.Shortcut = shortcut
	ctx := b.Root().NewChild()
	ctx.Functions = all
	return ctx
}

// IsPure reports whether a function, named without "core::", gives one result for the same arguments while
// no file changes. Those that render a template do not count, since they may call any other.
func IsPure(name string) bool {
	_, ok := pure()[name]
	return ok || readsFiles()[name]
}

var readsFiles = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for name := range (Options{}).fileFuncs() {
		names[name] = true
	}
	return names
})

// CallName returns the name of the function that a call means, without "core::".
func CallName(call *hclsyntax.FunctionCallExpr) string {
	return strings.TrimPrefix(call.Name, "core::")
}

func add(dst, src table) {
	for name, f := range src {
		dst[name], dst["core::"+name] = f, f
	}
}

func addDiscreet(dst, src table) {
	for name, f := range src {
		add(dst, table{name: discreet(f)})
	}
}

var pure = sync.OnceValue(func() table {
	all := table{}
	for _, group := range []table{library(), collectionFuncs(), stringFuncs(), encodingFuncs(), cryptoFuncs(), networkFuncs(), conversionFuncs()} {
		addDiscreet(all, group)
	}
	// No error of these quotes a value.
	add(all, table{
		"try": tryFunc, "can": canFunc, "length": lengthFunc,
		"sensitive": markFunc(sensitive), "nonsensitive": markFunc(nonsensitive),
		"issensitive": markFunc(issensitive), "ephemeralasnull": markFunc(ephemeralasnull),
	})
	return all
})

func library() table {
	return table{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc,
		"log": stdlib.LogFunc, "max": stdlib.MaxFunc, "min": stdlib.MinFunc,
		"parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc, "signum": stdlib.SignumFunc,

		"chomp": stdlib.ChompFunc, "join": bounded(stdlib.JoinFunc, checkJoin), "lower": stdlib.LowerFunc,
		"regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc, "split": stdlib.SplitFunc,
		"strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc,
		"trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc,
		"trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
		"format":     bounded(stdlib.FormatFunc, checkFormat),
		"formatlist": bounded(stdlib.FormatListFunc, checkFormat),
		"indent":     bounded(stdlib.IndentFunc, checkIndent),

		"chunklist": stdlib.ChunklistFunc, "coalescelist": stdlib.CoalesceListFunc,
		"compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
		"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc,
		"keys": stdlib.KeysFunc, "merge": stdlib.MergeFunc, "reverse": stdlib.ReverseListFunc,
		"setintersection": stdlib.SetIntersectionFunc, "setsubtract": stdlib.SetSubtractFunc,
		"setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc,
		"values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,
		"range":      around(stdlib.RangeFunc, boundedRange),
		"setproduct": bounded(stdlib.SetProductFunc, checkProduct),

		"csvdecode": stdlib.CSVDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc, "yamlencode": yaml.YAMLEncodeFunc,
		"jsondecode": decoding(bounded(stdlib.JSONDecodeFunc, checkJSON)),
		"yamldecode": decoding(bounded(yaml.YAMLDecodeFunc, checkYAML)),

		"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc,
		"timecmp": define(cty.Number, params{str("timestamp_a"), str("timestamp_b")}, timecmp),
	}
}

func stringFuncs() table {
	return table{
		"basename":    total("path", filepath.Base),
		"dirname":     total("path", filepath.Dir),
		"endswith":    predicate("suffix", strings.HasSuffix),
		"strcontains": predicate("substr", strings.Contains),
		"startswith":  startsWithFunc(),
		"replace":     text(replace, "str", "substr", "replace"),
		"urlencode":   total("str", url.QueryEscape),
		"urldecode":   unary("str", url.QueryUnescape),
	}
}
