package muster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster"
	"github.com/muster/muster/batch"
	"github.com/muster/muster/orchestrator"
)

func Example() {
	m, err := muster.New(muster.Options{Dir: "."})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = m.Close() }()

	result := m.Run(context.Background(), "Where is the retry policy set?")
	fmt.Println(result.Status, result.Summary)
}

// The latest run in the folder goes on where it stopped.
func ExampleReopen() {
	m, err := muster.Reopen(muster.Options{Dir: "."}, "")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = m.Close() }()

	result := m.Resume(context.Background(), "")
	fmt.Println(result.Status, result.Files)
}

// A State adds up the events of a run, as muster's own displays do.
func ExampleOptions_observe() {
	var state orchestrator.State
	m, err := muster.New(muster.Options{Observe: func(e orchestrator.Event) {
		state.Apply(e)
		if e.Type == orchestrator.EventAgentFinished {
			fmt.Printf("%s has finished; the run has made %d requests\n", e.Agent, state.Usage.Requests)
		}
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = m.Close() }()

	m.Run(context.Background(), "Split the store package.")
}

func ExampleMuster_Batch() {
	m, err := muster.New(muster.Options{Agent: "code", Branch: "comments"})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = m.Close() }()

	work := muster.Batch{Scope: []string{"{item}"}}
	work.Prompt = "Give each exported name in {item} a comment."
	for _, path := range []string{"store.go", "client.go"} {
		work.Items = append(work.Items, batch.Item{Name: path, Paths: []string{path}})
	}
	for _, item := range m.Batch(context.Background(), work).Items {
		fmt.Println(item.Item, item.Status)
	}
}
