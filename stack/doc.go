// Package stack declares a Corbel configuration in Go.
//
// A [Config] becomes one file of native HCL in the root module, so it has the same
// addresses, plans and state as that configuration written by hand, and the two can
// be mixed. Diagnostics point at the Go line of the declaration.
//
// # Values
//
// Wherever a value is taken, it is one of:
//
//   - nil, a bool, a number or a string, of a named type too;
//   - an [Expr], for whatever the engine computes;
//   - a slice, an array or a map with string keys, of values. A nil one is empty;
//   - a pointer to a value, which is null if it is nil;
//   - a [time.Duration] or an [encoding.TextMarshaler], as its text;
//   - a cty.Value that is wholly known and has no marks;
//   - a struct with no Expr or cty.Value in it, as encoding/json marshals it.
//
// The rules of encoding/json hold only for a struct and what is in it, and for a [encoding/json.RawMessage].
// There a nil slice is null, a Duration is a number, and MarshalJSON is called on a named number or string.
//
// A Go string is always a literal, as a map key too: "${var.x}" is those eight
// characters. Like every string in the language it must be UTF-8, and is normalised to NFC.
//
// Values are copied when they are declared. Give secrets to [Config.Secret] or
// [Config.Credential], which keep them out of the generated text.
package stack
