package result

import (
	"cmp"
	"strings"

	"speceval/specdecode"
)

// Redact leaves out prompts, replies and the server's address, for a result that is to be published.
// Every figure stays.
func (f *File) Redact() {
	f.Redacted, f.Prompts, f.Server.URL = true, nil, ""
	redactRecords(f.Records)
	redactWarnings(f.Server.Limits)
	for _, level := range f.Levels {
		redactRecords(level.Records)
		redactWarnings(level.Warnings)
		redactAttempts(level.Discarded)
	}
	redactAttempts(f.Discarded)
	redactOutputCheck(f.OutputCheck)
	f.Summarize()
}

func redactAttempts(attempts []specdecode.Attempt) {
	for i := range attempts {
		attempts[i].Reason = "(left out)"
	}
}

func redactRecords(records []specdecode.Record) {
	for i := range records {
		r := &records[i]
		r.Reasoned = r.Thought()
		r.Text, r.History, r.ToolCalls = "", nil, nil
		r.Rivals, r.StepBytes, r.TokenBytes = nil, nil, nil
	}
}

// redactWarnings cuts the causes: a server's error can quote the prompt, and ours can give an address.
func redactWarnings(warnings []specdecode.Warning) {
	for i, w := range warnings {
		switch w.Code {
		case specdecode.NoMetrics:
			warnings[i].Message = "the server's counters could not be used"
		case specdecode.FailedRequests:
			warnings[i].Message, _, _ = strings.Cut(w.Message, "; the first because")
		}
	}
}

// redactOutputCheck cuts the replies that a check quotes, and the reasons that can quote the server.
func redactOutputCheck(o *specdecode.OutputCheck) {
	for i := range cmp.Or(o, &specdecode.OutputCheck{}).Checks {
		c := &o.Checks[i]
		c.Example = nil
		if c.Verdict != specdecode.Pass && c.Verdict != specdecode.Corrupt {
			c.Message = "(left out)"
		}
	}
}
