// Package workers is muster's one agent loop, and the vocabulary that models and tools share.
//
// A [Worker] holds a conversation. It asks a [Model] for a reply, runs the [Tool] calls in
// that reply, and repeats until the model answers without calls or a limit stops it.
// The package touches no file, process or network: its caller supplies all of those.
package workers
