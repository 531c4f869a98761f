// Floor is the least that an agent can be: a loop on go-openai, with no journal, checks or limits.
// The benchmarks set muster beside it. Its last argument is the task.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"sync"

	openai "github.com/sashabaranov/go-openai"
)

type agent struct {
	client *openai.Client
	tools  []openai.Tool
}

func main() {
	config := openai.DefaultConfig("")
	config.BaseURL = os.Getenv("OPENAI_BASE_URL")
	config.HTTPClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
	a := agent{client: openai.NewClientWithConfig(config)}
	for _, name := range []string{"read", "grep", "task"} {
		function := openai.FunctionDefinition{Name: name, Parameters: json.RawMessage(`{"type":"object","properties":{}}`)}
		a.tools = append(a.tools, openai.Tool{Type: openai.ToolTypeFunction, Function: &function})
	}
	a.run(os.Args[len(os.Args)-1])
}

func (a agent) run(task string) string {
	messages := []openai.ChatCompletionMessage{{Role: "user", Content: task}}
	for {
		reply := a.ask(messages)
		if len(reply.ToolCalls) == 0 {
			return reply.Content
		}
		results := make([]openai.ChatCompletionMessage, len(reply.ToolCalls))
		var calls sync.WaitGroup
		for i, call := range reply.ToolCalls {
			calls.Go(func() {
				results[i] = openai.ChatCompletionMessage{Role: "tool", ToolCallID: call.ID, Content: a.call(call.Function)}
			})
		}
		calls.Wait()
		messages = append(append(messages, reply), results...)
	}
}

func (a agent) call(f openai.FunctionCall) string {
	var args struct{ Path, Prompt string }
	check(json.Unmarshal([]byte(f.Arguments), &args))
	if f.Name == "task" {
		return a.run(args.Prompt)
	}
	data, err := os.ReadFile(args.Path)
	check(err)
	return string(data)
}

func (a agent) ask(messages []openai.ChatCompletionMessage) (reply openai.ChatCompletionMessage) {
	stream, err := a.client.CreateChatCompletionStream(context.Background(), openai.ChatCompletionRequest{Model: "m", Messages: messages, Tools: a.tools})
	check(err)
	defer stream.Close()
	for reply.Role = "assistant"; ; {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return reply
		}
		check(err)
		for _, choice := range chunk.Choices {
			reply.Content += choice.Delta.Content
			for _, piece := range choice.Delta.ToolCalls {
				if piece.ID != "" {
					reply.ToolCalls = append(reply.ToolCalls, piece)
				} else {
					reply.ToolCalls[*piece.Index].Function.Arguments += piece.Function.Arguments
				}
			}
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
