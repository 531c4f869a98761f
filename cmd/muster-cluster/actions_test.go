//go:build unix

package main

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/testkit/fixture"
)

// ownServer gives the rig a Temporal server that nothing else uses.
func (r *rig) ownServer() {
	var err error
	r.serverDir = r.t.TempDir()
	r.temporal, err = fixture.StartTemporal(r.serverDir)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(r.temporal.Stop)
}

// actions returns how many billable actions the rig's own server has counted, and how many of them were heartbeats.
func (r *rig) actions() (all, heartbeats float64) {
	address := regexp.MustCompile(`http://(localhost|127\.0\.0\.1):\d+/metrics`).FindString(fixture.Read(r.serverDir, "temporal.log"))
	response, err := http.Get(address)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	if err != nil {
		r.t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`(?m)^action\{(.*namespace="default".*)\} (\S+)$`).FindAllStringSubmatch(string(metrics), -1) {
		n, err := strconv.ParseFloat(match[2], 64)
		if err != nil {
			r.t.Fatal(err)
		}
		all += n
		if strings.Contains(match[1], "Heartbeat") {
			heartbeats += n
		}
	}
	return all, heartbeats
}
