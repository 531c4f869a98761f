// Wordfreq prints the most frequent words of its standard input.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
)

func main() {
	n := flag.Uint("n", 10, "how many words to print")
	flag.Parse()
	text, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	counts := Count(string(text))
	for _, word := range Top(counts, int(*n)) {
		fmt.Printf("%6d %s\n", counts[word], word)
	}
}
