package main

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/urfave/cli/v2"

	"speceval/internal/toy"
)

// toyBaselinePath is where the toy is served without speculation.
const toyBaselinePath = "/baseline"

func demoCommand(con *console) *cli.Command {
	return &cli.Command{
		Name:  "demo",
		Usage: "measure a built-in toy engine: no server, download or GPU",
		Description: `The toy really drafts and verifies, with n-gram models, but its step time is modelled.

   speceval demo
   speceval demo --serve localhost:8000`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", TakesFile: true, Usage: "keep the result in `FILE`, and the baseline's beside it"},
			&cli.StringFlag{Name: "serve", Usage: "leave the toy running at `ADDRESS`, for the other commands"},
		},
		Action: func(c *cli.Context) error { return demo(c, con) },
	}
}

func demo(c *cli.Context, con *console) error {
	if err := noArguments(c); err != nil {
		return err
	}
	// The engine that is left running is another than the one measured, so early visitors spoil nothing.
	var served string
	if c.IsSet("serve") {
		address, stop, err := serveToy(c.String("serve"))
		if err != nil {
			return fmt.Errorf("--serve: %w", err)
		}
		defer stop()
		served = address
	}
	address, stop, err := serveToy("127.0.0.1:0")
	if err != nil {
		return failed(err)
	}
	defer stop()

	fmt.Fprint(con.out, "This is a toy engine: n-gram models that really draft and verify, with a modelled step time.\n",
		"Its figures show what speceval reports, and say nothing about any real model.\n\n")
	if err := measureToy(c, con, address); err != nil {
		if served != "" && c.Err() != nil {
			return nil
		}
		return err
	}
	if served != "" {
		con.Note(fmt.Sprintf("The toy is at %s, and without speculation at %[1]s%s. Ctrl-C stops it. Try:", served, toyBaselinePath))
		fmt.Fprintf(con.err, "  speceval run --target %s\n", served)
		<-c.Done()
	}
	return nil
}

// measureToy is `speceval run` on the toy and its baseline.
func measureToy(c *cli.Context, con *console, address string) error {
	command := runCommand(con)
	command.Action = func(run *cli.Context) error { return runTo(run, con, c.String("out")) }
	args := []string{"run", "--target", address, "--baseline-target", address + toyBaselinePath, "--max-tokens", "64"}
	return command.Run(cli.NewContext(c.App, nil, c), args...)
}

func serveToy(address string) (url string, stop func(), err error) {
	config := toy.Config{Model: "toy", K: 3, FirstToken: 5 * time.Millisecond, Step: 2 * time.Millisecond, DraftToken: 300 * time.Microsecond, Crowding: 0.05}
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
