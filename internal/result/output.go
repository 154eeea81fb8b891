package result

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"speceval/specdecode"
)

// Replace writes a file whole or not at all, so that an older one survives any failure.
func Replace(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := os.FileMode(0o666)
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file", path)
		}
		mode = info.Mode().Perm()
	}
	name := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	temporary, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return cannotWrite(path, err)
	}
	defer os.Remove(name)
	if err := errors.Join(write(temporary), temporary.Sync(), temporary.Close()); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return os.Rename(name, path)
}

// CheckOutput refuses an output path that is one of the inputs, by any name, or cannot be a file.
func CheckOutput(out string, inputs ...string) error {
	outInfo, err := os.Stat(out)
	if errors.Is(err, os.ErrNotExist) {
		if _, err = os.Stat(filepath.Dir(out)); err == nil {
			return nil
		}
	}
	if err != nil {
		return cannotWrite(out, err)
	}
	if !outInfo.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it is not a regular file", out)
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(info, outInfo) {
			return fmt.Errorf("writing %s would overwrite the input %s: choose another name", out, input)
		}
	}
	return nil
}

// CheckDerived is CheckOutput for a report or a verdict, which must not take the place of a measurement either.
// replaceable, if it is not nil, says which results are only copies.
func CheckDerived(out string, replaceable func(existing *File) bool, inputs ...string) error {
	if err := CheckOutput(out, inputs...); err != nil {
		return err
	}
	if existing, notResult := Open(out); notResult == nil && (replaceable == nil || !replaceable(existing)) {
		return fmt.Errorf("%s is a result file, and writing there would lose its measurement: choose another name", out)
	}
	return nil
}

// BaselinePath names the file of a baseline that is measured in turn with out. The user did not choose that name, so
// it passes over any file but the baseline of the result that out holds now.
func BaselinePath(out string) string {
	extension := filepath.Ext(out)
	stem := strings.TrimSuffix(out, extension) + "-baseline"
	candidate, _ := Open(out)
	for path, n := stem+extension, 2; ; path, n = fmt.Sprintf("%s-%d%s", stem, n, extension), n+1 {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		f, _ := Open(path)
		if f != nil && candidate != nil && specdecode.Interleaved(f.Run(), candidate.Run()) &&
			!f.SameMeasurement(candidate) {
			return path
		}
	}
}

// SameMeasurement reports whether one of two files is a copy of the other.
func (f *File) SameMeasurement(other *File) bool {
	started := f.Provenance.Started
	return !started.IsZero() && other.Provenance.Started.Equal(started) && reflect.DeepEqual(f.Headline, other.Headline)
}
