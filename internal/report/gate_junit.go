package report

import (
	"encoding/xml"
	"io"

	"speceval/specdecode"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
}

// WriteJUnit writes a test case for each check. An invalid or inconclusive gate has errors, so that
// only a pass shows green.
func (g Gate) WriteJUnit(w io.Writer) error {
	suite := junitSuite{Name: "speceval gate", Tests: len(g.Checks)}
	for _, check := range g.Checks {
		test := junitCase{Class: "speceval.gate", Name: check.Name}
		if check.Category != "" {
			test.Name += " in " + check.Category
		}
		outcome := &junitOutcome{string(check.Verdict) + ": " + check.Message}
		switch check.Verdict {
		case specdecode.Pass:
			test.Output = check.Message
		case specdecode.Regression:
			test.Failure = outcome
			suite.Failures++
		case specdecode.Invalid, g.Verdict:
			test.Error = outcome
			suite.Errors++
		default:
			test.Skipped = outcome
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, test)
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	return err
}
