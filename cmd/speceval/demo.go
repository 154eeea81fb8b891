package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"speceval/internal/experiment"
	"speceval/internal/toy"
)

// toyBaselinePath is where the toy is served without speculation.
const toyBaselinePath = "/baseline"

type demoOptions struct{ out, serve, fault string }

func demoCommand(con *console) *cli.Command {
	var o demoOptions
	return &cli.Command{
		Name:  "demo",
		Usage: "measure a built-in toy engine: no server, download or GPU",
		Description: `The toy really drafts and verifies, with n-gram models, but its step time is modelled.

   speceval demo
   speceval demo --serve localhost:8000`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Destination: &o.out,
				TakesFile: true, Usage: "keep the result in `FILE`, and the baseline's beside it"},
			&cli.StringFlag{Name: "serve", Destination: &o.serve,
				Usage: "leave the toy running at `ADDRESS`, for the other commands"},
			&cli.StringFlag{Name: "fault", Destination: &o.fault,
				Usage: fmt.Sprintf("break the toy's verifier in one `WAY` of %v, for verify to find", toy.Faults)},
		},
		Action: action(con, o.run),
	}
}

func (o *demoOptions) run(ctx context.Context, call invocation) error {
	if err := call.noArguments(); err != nil {
		return err
	}
	// Another engine is left running than the one measured, so that early requests do not reach our counters.
	var served string
	if call.gave("serve") {
		address, stop, err := serveToy(o.serve, toy.Fault(o.fault))
		if err != nil {
			return fmt.Errorf("--serve: %w", err)
		}
		defer stop()
		served = address
	}
	address, stop, err := serveToy("127.0.0.1:0", toy.Fault(o.fault))
	if err != nil {
		return failed(err)
	}
	defer stop()

	fmt.Fprint(call.out,
		"This is a toy engine: n-gram models that really draft and verify, with a modelled step time.\n",
		"Its figures show what speceval reports, and say nothing about any real model.\n\n")
	if err := o.measure(ctx, call, address); err != nil {
		if served != "" && ctx.Err() != nil {
			return nil
		}
		return err
	}
	if served != "" {
		call.note(fmt.Sprintf("The toy is at %s, and without speculation at %[1]s%s. Ctrl-C stops it. Try:",
			served, toyBaselinePath))
		fmt.Fprintf(call.err, "  speceval run --target %s\n", served)
		<-ctx.Done()
	}
	return nil
}

// measure is a short run on the toy and its baseline, in turn.
func (o *demoOptions) measure(ctx context.Context, call invocation, url string) error {
	spec := experiment.Spec{Settings: experiment.DefaultSettings(), Provenance: buildProvenance()}
	spec.Settings.Repeats, spec.Settings.Request.MaxTokens = 1, 64
	bundled := promptOptions{perCategory: strconv.Itoa(experiment.DefaultPerCategory)}
	baseline, baselineErr := serverOptions{target: url + toyBaselinePath, timeout: time.Minute}.address(call)
	candidate, err := serverOptions{target: url, timeout: time.Minute}.address(call)
	if err := cmp.Or(err, baselineErr, bundled.addTo(&spec, call)); err != nil {
		return err
	}
	spec.Targets = inTurn(baseline, candidate, "", o.out)
	measured, err := call.measure(ctx, spec)
	if err != nil {
		return err
	}
	return printRun(call.console, measured.Files)
}

func serveToy(address string, fault toy.Fault) (url string, stop func(), err error) {
	config := toy.Config{
		Model: "toy", K: 3, Crowding: 0.05, Fault: fault,
		FirstToken: 5 * time.Millisecond, Step: 2 * time.Millisecond, DraftToken: 300 * time.Microsecond,
	}
	mux := http.NewServeMux()
	mux.Handle("/", toy.New(config))
	config.K = 0
	mux.Handle(toyBaselinePath+"/", http.StripPrefix(toyBaselinePath, toy.New(config)))

	// A bare port means this machine only.
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		port = address
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it returns when it is closed
	return "http://" + listener.Addr().String(), func() { server.Close() }, nil
}
