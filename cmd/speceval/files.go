package main

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"speceval/internal/result"
)

// openResults reads the result files that a command was given.
func openResults(paths []string) ([]*result.File, error) {
	files := make([]*result.File, len(paths))
	for i, path := range paths {
		var err error
		if files[i], err = result.Open(path); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// outputPath is --out, or a dated name that is not taken.
func outputPath(call invocation, out string) string {
	if out != "" {
		return out
	}
	stem := fmt.Sprintf("speceval-%s-%s", call.command, time.Now().Format("20060102-150405"))
	name := stem + ".json"
	for n := 2; ; n++ {
		if taken, _ := filepath.Glob(name + "*"); len(taken) == 0 {
			return name
		}
		name = fmt.Sprintf("%s-%d.json", stem, n)
	}
}

func outFlag(into *string) cli.Flag {
	return &cli.StringFlag{Name: "out", Destination: into, TakesFile: true, Usage: "the result `FILE`",
		DefaultText: "a dated name"}
}
