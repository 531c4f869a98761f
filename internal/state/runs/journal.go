package runs

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// JournalFile is the journal's name in its run's folder.
const JournalFile = "journal.jsonl"

// journalStart is what the first record of a journal has in every format version.
type journalStart struct {
	Time time.Time
	Run  struct{ Dir string }
}

func readJournalStart(dir string) (journalStart, error) {
	var start journalStart
	file, err := os.Open(filepath.Join(dir, JournalFile))
	if err != nil {
		return start, err
	}
	defer func() { _ = file.Close() }()
	line, _ := bufio.NewReader(file).ReadBytes('\n') // a failure leaves no whole line
	if !bytes.HasSuffix(line, []byte("\n")) || json.Unmarshal(line, &start) != nil || start.Run.Dir == "" {
		return start, fmt.Errorf("%s does not start with a run", file.Name())
	}
	return start, nil
}
