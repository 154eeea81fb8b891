package specdecode

import (
	"strings"
	"testing"
)

func TestSpeculates(t *testing.T) {
	plain := []Record{{Tokens: 11, Steps: new(10)}}
	longSteps := []Record{{Tokens: 21, Steps: new(10)}}
	drafts := []Record{drafted("1", 10, 30, 10)}
	for name, c := range map[string]struct {
		declared *bool
		records  []Record
		levels   []Level
		want     Speculation
	}{
		"nothing is known":           {nil, nil, nil, ""},
		"one token a step":           {nil, plain, nil, ""},
		"several tokens a step":      {nil, longSteps, nil, SpeculationOn},
		"merged chunks":              {new(false), longSteps, nil, SpeculationOff},
		"said to, but never drafted": {new(true), plain, nil, SpeculationOn},
		"said not to, but drafted":   {new(false), drafts, nil, SpeculationOn},
		"drafts in a level's reply":  {nil, nil, []Level{{Records: drafts}}, SpeculationOn},
		"drafts in a level's counts": {nil, nil, []Level{{Figures: Figures{Tau: new(2.0)}}}, SpeculationOn},
	} {
		if got := NewSetup("m", Server{Speculating: c.declared}, c.records, c.levels).Speculation; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSetupDifference(t *testing.T) {
	// vLLM gave these for n-gram with a minimum match of 2 and of 4, under one fingerprint.
	match2, match4 := []Probe{{"first", 9, 8}, {"second", 9, 2}}, []Probe{{"first", 6, 6}, {"forked", 3, 0}}
	served := func(name, root string) Setup { return Setup{Model: name, Server: Server{ModelRoot: root}} }
	of := func(s Server) Setup { return Setup{Server: s} }
	for name, c := range map[string]struct {
		a, b    Setup
		aspects Aspects
		want    string
	}{
		"two names for one path":  {served("a", "x"), served("b", "x"), OfModel, ""},
		"one name for two paths":  {served("a", "x"), served("a", "y"), OfModel, ""},
		"the same, by identity":   {served("a", "x"), served("a", "y"), OfModelID, "model was x and is now y"},
		"two names and no path":   {served("a", ""), served("b", "x"), OfModel, "model was a and is now b"},
		"an aspect not asked for": {of(Server{K: 3}), of(Server{K: 5}), OfDrafter, ""},
		"an unknown k":            {of(Server{K: 3}), of(Server{}), OfAnything, ""},
		"the same, strictly":      {of(Server{K: 3}), of(Server{}), OfDraftLength | Strictly, "k was 3"},
		"another drafter": {of(Server{Probes: match2}), of(Server{Probes: match4}), OfAnything,
			"was 8 of 9 draft tokens and is now 6 of 6"},
		"one process": {of(Server{Started: 1, Probes: match2}), of(Server{Started: 1, Probes: match4}),
			OfAnything, ""},
		"a forked one": {of(Server{Probes: match2[1:]}), of(Server{Probes: match4[1:]}), OfAnything, ""},
	} {
		d := c.a.Difference(c.b, c.aspects)
		if (d == nil) != (c.want == "") || (d != nil && !strings.Contains(d.Change(), c.want)) {
			t.Errorf("%s: got %+v, want %q", name, d, c.want)
		}
	}
}

func TestWithoutCredentials(t *testing.T) {
	for name, want := range map[string]string{
		"org/model@main":              "org/model@main",
		"hf://org/model@main":         "hf://org/model@main",
		"https://token@host/m#secret": "https://host/m",
		"s3://me:a/b@c@bucket/m?sig=": "s3://bucket/m",
	} {
		if got := WithoutCredentials(name); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
