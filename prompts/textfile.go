package prompts

import (
	"regexp"
	"strings"
)

// rowFragment matches what is left of a JSON row that has lost its beginning.
var rowFragment = regexp.MustCompile(
	`(?i)"(messages|turns|prompt|question|conversations|role|content|value)"\s*:|"\s*\]?\}[\]},]*$`)

// parseLines reads one prompt a line. It is the last resort, so it refuses what looks like damaged
// JSON: measuring that as prose would give a plausible, wrong figure. Only a file named .txt is
// trusted to quote JSON in the middle of a line.
func (f *file) parseLines(namedText bool) error {
	offset := 0
	for whole := range strings.Lines(f.text) {
		line := strings.TrimSpace(whole)
		if len(line) > f.most.rowBytes {
			return f.rowTooLarge(offset)
		}
		if jsonOpening.MatchString(line) {
			return f.errorf(offset, "this line looks like JSON, but the file begins with %s: "+
				"remove what comes before the JSON, or write every prompt as a JSON row", quote(firstLine(f.text)))
		}
		if !namedText && strings.Contains(line, `"`) && rowFragment.MatchString(line) {
			return f.errorf(offset, "this line looks like a piece of broken JSON: "+
				"mend it, or name the file .txt if it is plain text")
		}
		if line != "" {
			if err := f.add(offset, textRow(line)); err != nil {
				return err
			}
		}
		offset += len(whole)
	}
	return nil
}
