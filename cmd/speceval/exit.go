package main

import "fmt"

// Exit codes. An error without one is a usage error.
const (
	exitRegression   = 1 // gate found a regression, or verify corrupt output
	exitUsage        = 2 // wrong flags or input, or runs that cannot be compared
	exitFailed       = 3 // the measurement failed or is incomplete
	exitInconclusive = 4 // gate cannot tell, or verify cannot check
)

// exitError ends the program with a code. With a nil err it prints nothing more.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }
func (e exitError) Unwrap() error { return e.err }

// failed marks any err as a failure of the measurement, not of the command line.
func failed(err error) error {
	if err == nil {
		return nil
	}
	return exitError{exitFailed, err}
}
