package gojson

import (
	"encoding/json"
	"fmt"
	"testing"
)

type hidden struct{ Self *outer }

type outer struct {
	hidden
	Self string
}

func TestACycleThroughAShadowedFieldEnds(t *testing.T) {
	v := &outer{Self: "a"}
	v.hidden.Self = v
	text, _ := json.Marshal(v)
	if plain, err := Decode(text, v, func(string) error { return nil }); err != nil || fmt.Sprint(plain) != "map[Self:a]" {
		t.Errorf("got %v, %v", plain, err)
	}
}
