package prompts

import "fmt"

// limits keep the reading of any file under 2 GB of memory.
type limits struct {
	fileBytes int // after gzip is expanded, and again for the prompts as JSON, whose escapes can be six times as long
	rowBytes  int
	rows      int
	messages  int // follow-ups included
}

// defaultLimits allow for a few thousand prompts of 32,000 tokens, and for one of a million.
var defaultLimits = limits{fileBytes: 256 << 20, rowBytes: 8 << 20, rows: 250_000, messages: 2_000_000}

// count holds the file to its limits, with one more prompt.
func (f *file) count(p Prompt) error {
	f.messages += len(p.Messages) + len(p.FollowUps)
	f.bytes += len(p.ID) + len(p.Category) + len(p.Tools) + len(p.ToolChoice)
	for _, m := range p.Messages {
		f.bytes += len(m)
	}
	for _, text := range p.FollowUps {
		f.bytes += len(text)
	}
	const tooMany = "more than the limit of %d %s: use a part of the file"
	switch {
	case len(f.prompts) == f.most.rows:
		return fmt.Errorf(tooMany, f.most.rows, "prompts")
	case f.messages > f.most.messages:
		return fmt.Errorf(tooMany, f.most.messages, "messages and turns")
	case f.bytes > f.most.fileBytes:
		return fmt.Errorf(tooMany, f.most.fileBytes>>20, "MiB of prompts, once they are written as JSON")
	}
	return nil
}

func (f *file) rowTooLarge(offset int) error {
	return f.errorf(offset, "this row is larger than the limit of %d MiB: shorten or remove it", f.most.rowBytes>>20)
}
