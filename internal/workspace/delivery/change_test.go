package delivery

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/muster/muster/internal/state/runs"
)

func TestUpdatesThatShareAWriteAreEachSavedOrRefused(t *testing.T) {
	for dir, want := range map[string]int{t.TempDir(): 50, filepath.Join(t.TempDir(), "missing"): 0} {
		c := &Change{run: runs.Run{Dir: dir}}
		var group sync.WaitGroup
		for i := range 50 {
			group.Go(func() {
				err := c.Update(func(r *Record) { r.Tasks[fmt.Sprint(i)] = Task{Seq: 1} })
				saved, _ := Load(c.run)
				if _, ok := saved.Tasks[fmt.Sprint(i)]; ok != (err == nil) {
					t.Errorf("update %d: saved is %v, with the error %v", i, ok, err)
				}
			})
		}
		group.Wait()
		if got := len(c.Record().Tasks); got != want {
			t.Errorf("got %d tasks, want %d", got, want)
		}
	}
}
