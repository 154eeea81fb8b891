package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"speceval/internal/result"
)

// version is set by the release build.
var version string

func buildProvenance() result.Provenance {
	p := result.Provenance{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		p.Version = cmp.Or(p.Version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				p.Revision = setting.Value
			}
		}
	}
	p.Version = cmp.Or(p.Version, "(devel)")
	return p
}
