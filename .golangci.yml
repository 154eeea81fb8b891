version: "2"
run:
  build-tags: [e2e]
  allow-serial-runners: true
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
linters:
  default: standard
  enable:
    [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, lll, misspell, nilerr, unconvert, unparam,
    usestdlibvars]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    depguard:
      rules:
        flags:
          files: ["!**/cmd/speceval/*.go"]
          deny:
            - { pkg: github.com/urfave/cli, desc: flags become plain options in cmd/speceval }
        analyses:
          files: ["**/specdecode/**", "!$test"]
          deny:
            - { pkg: os, desc: specdecode does no I/O }
            - { pkg: net, desc: specdecode does no I/O }
            - { pkg: speceval/internal, desc: analyses take plain runs }
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
