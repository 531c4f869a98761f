// Library shows muster used from Go, with a tool and an agent type of the program's own.
//
//	MUSTER_MODEL=local go run ./examples/library "Which Go file in workers is the longest?"
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/muster/muster"
	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

type countArgs struct {
	Path string `json:"path" jsonschema:"a file of the project"`
}

// countLines builds the tool for one agent. The seat says where that agent's files are.
func countLines(seat orchestrator.Seat) workers.Tool {
	spec := workers.ToolSpec{Name: "count_lines", Description: "Count the lines of a file.", Order: workers.Concurrent}
	return workers.NewTool(spec, func(_ context.Context, in countArgs) (workers.Result, error) {
		root, err := os.OpenRoot(seat.Dir())
		if err != nil {
			return workers.Result{}, err // ends the worker
		}
		defer root.Close()
		data, err := root.ReadFile(in.Path)
		if err != nil {
			return workers.Faultf("not_found", "%v; find the file with glob", err), nil // goes to the model
		}
		return workers.Result{Text: fmt.Sprint(bytes.Count(data, []byte("\n")), " lines")}, nil
	})
}

func run(ctx context.Context, question string) error {
	config, err := configs.Load(configs.Sources{Dir: "."})
	if err != nil {
		return err
	}
	config.Agents["surveyor"] = agenttypes.Type{Extends: "explore", Tools: []string{"glob", "count_lines"}}
	m, err := muster.New(muster.Options{
		Config:   config,
		Agent:    "surveyor",
		Tools:    map[string]func(orchestrator.Seat) workers.Tool{"count_lines": countLines},
		Progress: os.Stderr,
		Observe: func(e orchestrator.Event) {
			if e.Type == orchestrator.EventCall {
				fmt.Fprintf(os.Stderr, "%s %q\n", e.Call.Name, e.Call.Args)
			}
		},
	})
	if err != nil {
		return err
	}
	result := m.Run(ctx, question)
	fmt.Println(result.Summary)
	if result.Error != nil {
		err = errors.New(*result.Error)
	}
	return errors.Join(err, m.Close())
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, strings.Join(os.Args[1:], " "))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
