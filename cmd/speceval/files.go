package main

import "speceval/internal/result"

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
