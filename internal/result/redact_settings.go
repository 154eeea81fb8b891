package result

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"speceval/specdecode"
)

// publicFields are the request fields whose plain values hold nothing private. Any other's value is left out.
var publicFields = strings.Fields(`max_tokens min_tokens temperature top_p top_k min_p frequency_penalty
	presence_penalty repetition_penalty seed ignore_eos stream include_usage continuous_usage_stats logprobs
	top_logprobs return_token_ids return_spec_tokens_details cache_prompt reasoning_effort enable_thinking thinking`)

// publicGroups hold more fields.
var publicGroups = []string{"chat_template_kwargs", "stream_options"}

var isPath = regexp.MustCompile(`^[/~.]|\\|://|/.*/`) // a hub's "owner/name" is none

// RedactSettings leaves out of some files every request field that is not known to be safe, and the folders in
// their models' names. What differed between the files still does, and what was equal still is.
func RedactSettings(files []*File) {
	stand := standIns{}
	for _, f := range files {
		for _, name := range []*string{&f.Model, &f.Server.ModelRoot, &f.Server.DraftModel} {
			if isPath.MatchString(*name) {
				*name = stand.of(*name, path.Base(strings.ReplaceAll(specdecode.WithoutCredentials(*name), `\`, "/")))
			}
		}
		stand.redactFields(f.Settings.Request.ExtraBody)
		stand.redactFields(f.Settings.Template)
		if f.Settings.Template != nil {
			f.Settings.Template["model"], _ = json.Marshal(f.Model) // text cannot fail to encode
		}
	}
}

// standIns has, for each public name, the private values that it stands for.
type standIns map[string][]string

// of numbers the name if it already stands for another value.
func (s standIns) of(private, name string) string {
	if !slices.Contains(s[name], private) {
		s[name] = append(s[name], private)
	}
	if i := slices.Index(s[name], private); i > 0 {
		return fmt.Sprintf("%s (%d)", name, i+1)
	}
	return name
}

func (s standIns) redactFields(fields map[string]json.RawMessage) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		var group map[string]json.RawMessage
		nested := gjson.ParseBytes(fields[key]).Type == gjson.JSON
		switch {
		case slices.Contains(publicGroups, key) && json.Unmarshal(fields[key], &group) == nil:
			s.redactFields(group)
			fields[key], _ = json.Marshal(group) // it was JSON
		case key != "model" && (nested || !slices.Contains(publicFields, key)):
			compact, _ := json.Marshal(fields[key])
			fields[key], _ = json.Marshal(s.of(string(compact), "("+key+" left out)"))
		}
	}
}
