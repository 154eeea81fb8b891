// Package speceval holds the bundled prompt set.
package speceval

import _ "embed"

// BundledPrompts is prompts.json.
//
//go:embed prompts.json
var BundledPrompts string
