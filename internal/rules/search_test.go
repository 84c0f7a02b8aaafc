package rules

import (
	"slices"
	"testing"
)

func TestErrorsThatLeaveACreateInDoubt(t *testing.T) {
	for _, c := range []struct {
		provider, text string
		want           bool
	}{
		{"azurerm", `creating Virtual Network "n": polling after CreateOrUpdate: polling failed: the Azure API returned an error`, true},
		{"azurerm", `creating Virtual Network "n": performing CreateOrUpdate: unexpected status 400`, false},
		{"google", "Error waiting to create Network: Error waiting for Creating Network: Quota exceeded", true},
		{"google", "Error creating Network: googleapi: Error 400: Invalid value", false},
		{"widgets", "Error while waiting on the new widget: it failed", true},
		{"cloudflare", `failed to make http request POST "https://api.cloudflare.com/client/v4/zones": 520`, true},
		{"cloudflare", "error creating record: error code: 524", true},
		{"cloudflare", `failed to make http request POST "https://api.cloudflare.com/client/v4/zones": 400 Bad Request`, false},
	} {
		v := rulesFor(t, c.provider).Classify(Failure{Operation: Create, Text: c.text})
		if got := v.Class == Uncertain || v.TookEffect; got != c.want {
			t.Errorf("%s: %s\ngot %+v", c.provider, c.text, v)
		}
	}
}

func TestASearchTellsAnEmptyListFromAMissingOne(t *testing.T) {
	s, ok := rulesFor(t, "aws").Search("aws_vpc", value(t, `{region = "eu-west-1"}`))
	if !ok {
		t.Fatal("there is no search for a VPC")
	}
	if ids, ok := s.ImportIDs(value(t, `{ids = ["vpc-1"]}`)); !ok || !slices.Equal(ids, []string{"vpc-1@eu-west-1"}) {
		t.Errorf("got %q, %t", ids, ok)
	}
	if _, ok := s.ImportIDs(value(t, `{ids = []}`)); !ok {
		t.Error("an empty list proves nothing")
	}
	if _, ok := s.ImportIDs(value(t, `{}`)); ok {
		t.Error("a result with no such attribute proves that there is nothing")
	}
}

func TestALayerWithOtherCodeIsSomeoneElses(t *testing.T) {
	for _, c := range []struct {
		hash, found    string
		others, unsure bool
	}{
		{`"a"`, `{version = "2", code_sha256 = "a"}`, false, false},
		{`"a"`, `{version = "1", code_sha256 = "b"}`, true, false},
		{`null`, `{version = "1", code_sha256 = "b"}`, false, false},
		{`null`, `{version = "2", code_sha256 = "b"}`, false, true},
	} {
		s, _ := rulesFor(t, "aws").Search("aws_lambda_layer_version", value(t, `{layer_name = "shared", source_code_hash = `+c.hash+`}`))
		if s.Excludes(value(t, c.found)) != c.others || s.Doubts(value(t, c.found)) != c.unsure {
			t.Errorf("the hash %s is wrong about %s", c.hash, c.found)
		}
	}
}
